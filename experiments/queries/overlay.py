"""The curves of one chart: a run's sources, or several runs and groups, by step or by time."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from experiments.metrics import bands, scalars, writers
from experiments.metrics.bands import XY, Numbers
from experiments.metrics.downsampling import downsample
from experiments.models import Run, Series
from experiments.models.states import RERUNNABLE
from experiments.queries import charts, run_clocks
from experiments.queries.chart_lines import Line
from experiments.readers.points import POINT, Points

MAX_CURVES = 4  # of one run and tag, such as Keras's train/ and validation/
MAX_AVERAGED_POINTS = 500_000  # for one mean; longer series are downsampled first
FEWEST_POINTS = 20  # of one run beside its group


@dataclass(frozen=True)
class View:
    tag: str
    limit: int  # points of each curve
    by_time: bool = False
    low: int | None = None  # a step, or a second
    high: int | None = None


@dataclass(frozen=True)
class Curve:
    line: int
    source: str
    variant: str  # tells apart the curves of one line, and is the same for other lines
    count: int
    x: Numbers  # empty by time if its points have no times
    y: Numbers
    std: Numbers | None = None  # if it is a group's mean
    runs: int = 1  # in that mean
    is_member: bool = False  # one run of a group, where the mean does not cover it


def of_sources(run: Run, ids: Sequence[int], view: View) -> list[Curve]:
    chosen = {series: line for line, series in charts.of_sources(run, view.tag, ids)}
    found = _read([(run, [series]) for series in chosen], view)
    return [
        replace(curve, line=line, variant=series.kind)
        for curve, (series, line) in zip(found, chosen.items(), strict=True)
    ]


def curves(lines: Sequence[Line], view: View) -> list[Curve]:
    """A run's ranks and nodes are combined as for the objective: by default, their mean."""
    each = defaultdict(list)
    for run, series in _writers([run for line in lines for run in line.members], view.tag):
        each[run.pk].append((run, series))
    alone = [it for line in lines if len(line.members) == 1 for it in each[line.id]]
    found = _read(alone, view)
    for line in (it for it in lines if len(it.members) > 1):
        variants = defaultdict(list)
        for run, series in (it for pk in line.runs for it in each[pk]):
            variants[series[0].name].append((run, series))
        for members in list(variants.values())[:MAX_CURVES]:
            found += [replace(it, line=line.id) for it in _of_group(members, view)]
    return found


def _writers(runs: Sequence[Run], tag: str) -> Iterator[tuple[Run, list[Series]]]:
    """For each run and each name that the tag has in it, the series to combine."""
    by_run = defaultdict[int, dict[str, list[Series]]](dict)
    for series in sorted(scalars.shown(runs).filter(tag=tag), key=writers.order):
        by_run[series.run_id].setdefault(series.name, []).append(series)
    for run in runs:
        for same_name in list(by_run[run.pk].values())[:MAX_CURVES]:
            distinct = writers.distinct(same_name)
            yield run, distinct[:1] if run.experiment.spec.objective.across == "first" else distinct


def _of_group(members: list[tuple[Run, list[Series]]], view: View) -> Iterator[Curve]:
    """A run that failed would cut the mean short, so it is drawn by itself while others did not."""
    # The whole curves, since where they overlap must not depend on the zoom
    whole = replace(view, limit=max(MAX_AVERAGED_POINTS // len(members), 1000), low=None, high=None)
    runs, each = [run for run, _ in members], _read(members, whole)
    counted = [run.state not in RERUNNABLE for run in runs]
    counted = counted if any(counted) else [True] * len(runs)
    counted = [
        it and bool(np.isfinite(curve.y).any()) for it, curve in zip(counted, each, strict=True)
    ]
    band = bands.band([XY(it.x, it.y) for it, counts in zip(each, counted, strict=True) if counts])
    if band:
        kept = _thinned(XY(band.x, band.mean), view)
        x, y, std = (column[kept] for column in band)
        name, count = each[0].variant, sum(it.count for it in each)
        yield Curve(0, name, name, count, x, y, std, sum(counted))
    view = replace(view, limit=max(view.limit // len(runs), FEWEST_POINTS))
    for run, curve, counts in zip(runs, each, counted, strict=True):
        source = run.label if run.state not in RERUNNABLE else f"{run.label} ({run.state})"
        for part in bands.outside(XY(curve.x, curve.y), band if counts else None):
            kept = _thinned(part, view)
            yield replace(curve, source=source, x=part.x[kept], y=part.y[kept], is_member=True)


def _thinned(curve: XY, view: View) -> Numbers:
    """The places of the points to draw, with one beyond each edge of the view."""
    start = 0 if view.low is None else max(curve.x.searchsorted(view.low, "left") - 1, 0)
    stop = None if view.high is None else curve.x.searchsorted(view.high, "right") + 1
    points = np.zeros(len(curve.x), POINT)
    points["step"], points["value"] = np.arange(len(points)), curve.y
    return downsample(points[start:stop], view.limit)["step"]


def _read(wanted: Sequence[tuple[Run, list[Series]]], view: View) -> list[Curve]:
    """One curve for each."""
    steps = (None, None) if view.by_time else (view.low, view.high)
    limit = view.limit
    if view.by_time and (view.low, view.high) != (None, None):  # chunks are found by step alone
        limit = max(MAX_AVERAGED_POINTS // max(len(wanted), 1), limit)
    single = dict(scalars.read([it[0] for _, it in wanted if len(it) == 1], limit, *steps))
    clocks = run_clocks.of_runs(list({run for run, _ in wanted})) if view.by_time else {}
    found = []
    for run, series in wanted:
        first = series[0]
        if len(series) == 1:
            source, points = first.source, single[first]
        else:
            source = f"{first.name}, mean of {len(series)}"
            points = downsample(_mean(run, series, *steps), limit)
        curve = XY(points["step"], points["value"])
        if view.by_time:
            seconds = clocks[run.pk].seconds(first, points)
            order = seconds.argsort(kind="stable")[: None if run_clocks.has_times(first) else 0]
            kept = order[_thinned(XY(seconds[order], curve.y[order]), view)]
            curve = XY(seconds[kept], curve.y[kept])
        found.append(Curve(run.pk, source, first.name, max(it.count for it in series), *curve))
    return found


def _mean(run: Run, group: list[Series], low: int | None, high: int | None) -> Points:
    is_short = sum(it.count for it in group) <= MAX_AVERAGED_POINTS
    limit = 0 if is_short else MAX_AVERAGED_POINTS // len(group)
    each = [points for _, points in scalars.read(group, limit, low, high)]
    steps, values = writers.mean_curve(each, ended=run.finished)
    points = np.zeros(len(steps), POINT)
    points["step"], points["value"] = steps, values
    if len(longest := max(each, key=len)):
        points["time"] = np.interp(steps, longest["step"], longest["time"])
    return points
