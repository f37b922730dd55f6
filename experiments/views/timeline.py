"""The Horovod timeline: its summary as bar charts, and its raw file."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

from django.contrib import messages
from django.http import FileResponse, HttpRequest, HttpResponse
from django.http.response import HttpResponseBase
from django.shortcuts import get_object_or_404, redirect
from django.views.decorators.http import require_http_methods

from experiments import downloads
from experiments.models import Attempt, Run
from experiments.views.access import find_run

MAX_BARS = 10


@dataclass(frozen=True)
class Bar:
    label: str
    percent: str  # of the longest
    value: str


@dataclass(frozen=True)
class Chart:
    title: str
    note: str
    bars: list[Bar]


def section(attempt: Attempt, may_fetch: bool) -> dict[str, Any]:
    shown = {"summary": attempt.timeline, "charts": attempt.timeline and charts(attempt.timeline)}
    if not (may_fetch and attempt.started_at):
        return shown
    return shown | {
        "may_fetch": True,
        "request": downloads.latest_request(attempt),
        "is_here": downloads.copy_of(attempt).exists(),
        "rsync": downloads.rsync_line(attempt),
        "cap": downloads.MAX_BYTES,
    }


def charts(summary: dict[str, Any]) -> list[Chart]:
    phases = [*summary["negotiation"].items(), *summary["operations"].items()]
    tensors = [(it["name"], it["seconds"] + it["negotiation"]) for it in summary["tensors"]]
    ranks = [(f"rank {rank}", count) for rank, count in summary["last_ranks"].items()]
    every = [
        Chart("Negotiation and operations", "Negotiating is waiting for ranks.", _bars(phases)),
        Chart("Inside the operations", "", _bars(summary["activities"].items())),
        Chart("Slowest tensors", "Negotiation included.", _bars(tensors)),
        Chart("Last to be ready", "The others wait for it.", _bars(ranks, "{:,}\u00d7".format)),
    ]
    return [chart for chart in every if chart.bars]


@require_http_methods(["GET", "HEAD", "POST"])
def raw_file(request: HttpRequest, pk: int, number: int) -> HttpResponseBase:
    """POST has the worker fetch it from the cluster, and GET gives the portal's copy."""
    run = find_run(request, pk, "operate")
    attempt = get_object_or_404(run.attempts.exclude(started_at=None), number=number)
    if request.method == "POST":
        downloads.start(attempt)
        return _back_to(run)
    try:
        file = downloads.copy_of(attempt).open("rb")
    except FileNotFoundError:
        messages.error(request, "The portal has no copy of the timeline. Fetch it first.")
        return redirect(run)
    return FileResponse(file, as_attachment=True, filename=f"run-{pk}-timeline.json")


def _back_to(run: Run) -> HttpResponse:
    return redirect(f"{run.get_absolute_url()}#timeline")


def _seconds(value: float) -> str:
    return f"{value * 1000:.3g} ms" if value < 0.9995 else f"{value:,.1f} s"


def _bars(
    values: Iterable[tuple[str, float]], write: Callable[[float], str] = _seconds
) -> list[Bar]:
    top = sorted(values, key=lambda pair: -pair[1])[:MAX_BARS]
    return [Bar(label, f"{100 * it / (top[0][1] or 1):.1f}", write(it)) for label, it in top]
