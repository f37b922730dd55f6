"""Terminal output. Control characters are removed, as text may come from other users."""

import json
import re
import sys
from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime
from typing import Any

import click

COLOURS = {
    **dict.fromkeys(["failed", "lost", "error"], "red"),
    **dict.fromkeys(["waiting", "queued", "paused", "warning"], "yellow"),
    **dict.fromkeys(["succeeded", "ok"], "green"),
    "running": "cyan",
}
_SEQUENCES = re.compile(r"\x1b\[[0-?]*[ -/]*[@-~]|\x1b\][^\x07\x1b\n]*(?:\x07|\x1b\\)")
# Also the marks that reverse the direction of text, and halves of surrogate pairs.
_CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_WIDEST = 60


def plain(text: str) -> str:
    return _CONTROLS.sub(" ", _SEQUENCES.sub("", text))


def show(text: str, *, nl: bool = True) -> None:
    _echo(plain(text), nl)


def show_message(message: str) -> None:
    """To stderr, which a progress bar may have taken over."""
    print(plain(message), file=sys.stderr, flush=True)


def show_json(value: object) -> None:
    click.echo(json.dumps(value))  # ASCII only, with every control character escaped


def show_table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """The last column is never cut."""
    from rich.cells import cell_len, set_cell_size

    cells = [list(headings), *([_cell(it) for it in row] for row in rows)]
    widths = [min(max(map(cell_len, column)), _WIDEST) for column in zip(*cells, strict=True)]
    for number, row in enumerate(cells):
        line = []
        for heading, width, text in zip(headings[:-1], widths, row, strict=False):
            cut = set_cell_size(text, width - 1) + "…" if cell_len(text) > width else text
            colour = COLOURS.get(text) if heading == "STATE" else None
            line.append(click.style(set_cell_size(cut, width), fg=colour, bold=not number))
        _echo("  ".join([*line, click.style(row[-1], bold=not number)]))


def show_fields(fields: Mapping[str, object]) -> None:
    """Those that have a value."""
    given = {name: _cell(value) for name, value in fields.items() if value not in (None, "")}
    width = max(map(len, given))
    for name, text in given.items():
        colour = COLOURS.get(text) if name == "State" else None
        _echo(f"{click.style(name.ljust(width), bold=True)}  {click.style(text, fg=colour)}")


def counts(by_state: Mapping[str, int]) -> str:
    return ", ".join(f"{count:,} {state}" for state, count in by_state.items() if count)


def settings(params: Mapping[str, Any]) -> str:
    return " ".join(f"{name}={_value(value)}" for name, value in params.items())


def ranked_by(record: Mapping[str, Any]) -> str:
    """The metric and direction of an experiment's or a run's objective."""
    metric = record.get("objective_metric")
    return f"{metric}, {record['objective_goal']}imised" if metric else ""


def objective(run: Mapping[str, Any]) -> str:
    if run["objective"] is None:
        return ""
    return _value(run["objective"]) + (f" ({about})" if (about := ranked_by(run)) else "")


def spread(group: Mapping[str, Any]) -> str:
    """Such as `0.301 ± 0.0104 (n = 5)`."""
    if group["mean"] is None:
        return ""
    std = "" if group["std"] is None else f" ± {group['std']:.3g}"
    return f"{_value(group['mean'])}{std} (n = {group['count']})"


def best_result(experiment: Mapping[str, Any]) -> str:
    """The mean of its best group, or else the objective of its best run."""
    if group := experiment.get("best_group"):
        return f"{spread(group).removesuffix(')')}; {ranked_by(experiment)})"
    return objective(experiment["best_run"]) if experiment["best_run"] else ""


def about_the_best(experiment: Mapping[str, Any]) -> str:
    """One line, or empty text if no run has a result."""
    if group := experiment.get("best_group"):
        return f"Best group: {group['label']}, {best_result(experiment)}. {group['note']}".strip()
    if not (run := experiment["best_run"]):
        return ""
    about = [f"{run['id']} ({run['label']})", f"objective {objective(run)}"]
    early = "stopped early" * (run["state"] == "stopped")
    return f"Best run: {', '.join(filter(None, [*about, settings(run['params']), early]))}"


def moment(text: str | None) -> str:
    return f"{datetime.fromisoformat(text).astimezone():%Y-%m-%d %H:%M}" if text else ""


def _value(value: object) -> str:
    if isinstance(value, float):
        return f"{value:.6g}"
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _cell(value: object) -> str:
    return "" if value is None else " ".join(plain(_value(value)).split())


def _echo(text: str, nl: bool = True) -> None:
    encoding = getattr(sys.stdout, "encoding", None) or "utf-8"
    click.echo(text.encode(encoding, "replace").decode(encoding), nl=nl)
