"""The sheet that every figure is drawn on: white, sized for a paper, with text that stays text."""

import io
import re
import threading
import warnings
from collections.abc import Callable, Sequence
from typing import Any

import matplotlib
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogFormatter

# The pages' light theme
TONES = ["#3b6fe0", "#e07b1a", "#1a9a6c", "#d6405c", "#8a5cd6"]
TONES += ["#1497b8", "#a58a00", "#cc55b0", "#8c6244", "#667085"]
GOOD, BAD, GREY = TONES[2], TONES[3], TONES[9]
DASHES = [(), (5, 2), (1, 1.5), (5, 1.5, 1, 1.5), (10, 2), (2.5, 2.5), (10, 2, 2, 2), (1, 3.5)]

_STYLE = {
    "svg.fonttype": "none",
    "svg.hashsalt": "qboard",  # the same chart gives the same file
    "pdf.fonttype": 42,  # TrueType, since publishers refuse Type 3
    "text.parse_math": False,
    "font.size": 9,
    "font.sans-serif": ["DejaVu Sans", "Helvetica", "Arial"],
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.axisbelow": True,
    "axes.formatter.useoffset": False,
    "grid.color": "#e6e6e6",
    "grid.linewidth": 0.5,
    "legend.frameon": False,
    "legend.fontsize": 8,
    "lines.linewidth": 1.3,
}
_UNDATED = {"svg": {"Date": None}, "pdf": {"CreationDate": None}}
_UNITS = (("days", 86400), ("hours", 3600), ("minutes", 60), ("seconds", 1))
_lock = threading.Lock()  # matplotlib's style is global

Drawing = Callable[[Axes], None]


def render(draw: Drawing, file_type: str, width: float, height: float) -> bytes:
    """The size is in inches. A legend adds to the height."""
    # With no rc file of the machine's. A letter that the font lacks is no reason to log.
    style: dict[Any, Any] = {**matplotlib.rcParamsDefault, **_STYLE}
    with _lock, matplotlib.rc_context(style), warnings.catch_warnings(action="ignore"):
        figure = Figure((width, height), layout="constrained")
        draw(figure.add_subplot())
        file = io.BytesIO()
        figure.savefig(file, format=file_type, metadata=_UNDATED[file_type])
        return file.getvalue()


def text(words: str, limit: int = 70) -> str:
    """Shortened in the middle, and without the control characters that XML cannot hold."""
    words = re.sub("[\0-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]", " ", words)
    half = limit // 2
    return words if len(words) <= limit else f"{words[:half]}…{words[1 - half :]}"


def legend(axes: Axes, entries: Sequence[tuple[Artist | tuple[Artist, ...], str]]) -> None:
    """Below the chart, in as many columns as fit."""
    figure, names = axes.get_figure(root=True), [text(name) for _, name in entries]
    if not (figure and entries):
        return
    column = 0.7 + 0.07 * max(map(len, names))
    columns = min(max(int(figure.get_figwidth() / column), 1), len(names))
    handles: list[Any] = [handle for handle, _ in entries]
    drawn = figure.legend(handles, names, loc="outside lower center", ncols=columns)
    box = drawn.get_window_extent().transformed(figure.dpi_scale_trans.inverted())
    figure.set_size_inches(
        max(figure.get_figwidth(), box.width + 0.2), figure.get_figheight() + box.height
    )


def log_scale(axes: Axes, name: str) -> None:
    """With plain numbers on its ticks, since the default ones are written as mathematics."""
    axis = axes.xaxis if name == "x" else axes.yaxis
    (axes.set_xscale if name == "x" else axes.set_yscale)("log", nonpositive="mask")
    axis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
    axis.set_minor_formatter(_MinorLabels(minor_thresholds=(2, 0.5)))


def time_unit(seconds: float) -> tuple[str, int]:
    return next((it for it in _UNITS if seconds >= 3 * it[1]), _UNITS[-1])


class _MinorLabels(LogFormatter):
    def __call__(self, x: float, pos: int | None = None) -> str:
        return super().__call__(x, pos) and f"{x:g}"
