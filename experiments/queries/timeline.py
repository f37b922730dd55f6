"""The summary of a Horovod timeline, as bar charts."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

MAX_BARS = 10


@dataclass(frozen=True)
class Bar:
    label: str
    percent: str  # of the longest
    value: str
    amount: float


@dataclass(frozen=True)
class BarChart:
    title: str
    note: str
    bars: list[Bar]
    unit: str = "seconds"


def charts(summary: dict[str, Any]) -> list[BarChart]:
    phases = [*summary["negotiation"].items(), *summary["operations"].items()]
    tensors = [(it["name"], it["seconds"] + it["negotiation"]) for it in summary["tensors"]]
    ranks = [(f"rank {rank}", count) for rank, count in summary["last_ranks"].items()]
    every = [
        BarChart("Negotiation and operations", "Negotiating is waiting for ranks.", _bars(phases)),
        BarChart("Inside the operations", "", _bars(summary["activities"].items())),
        BarChart("Slowest tensors", "Negotiation included.", _bars(tensors)),
        BarChart(
            "Last to be ready",
            "The others wait for it.",
            _bars(ranks, "{:,}\u00d7".format),
            "times",
        ),
    ]
    return [chart for chart in every if chart.bars]


def _seconds(value: float) -> str:
    return f"{value * 1000:.3g} ms" if value < 0.9995 else f"{value:,.1f} s"


def _bars(
    values: Iterable[tuple[str, float]], write: Callable[[float], str] = _seconds
) -> list[Bar]:
    top = sorted(values, key=lambda pair: -pair[1])[:MAX_BARS]
    return [Bar(label, f"{100 * it / (top[0][1] or 1):.1f}", write(it), it) for label, it in top]
