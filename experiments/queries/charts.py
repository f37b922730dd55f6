"""The charts of runs: a chart for each tag, and a line for each source or run."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from django.db.models import F, Max, Min, QuerySet, Sum

from experiments import objective
from experiments.metrics import scalars
from experiments.models import Chunk, Run, Series
from experiments.objective.choice import choose


@dataclass(frozen=True)
class AttemptMark:
    attempt: int
    step: int


@dataclass(frozen=True)
class Chart:
    tag: str
    count: int
    last_time: float
    attempts: list[AttemptMark]


@dataclass(frozen=True)
class ChartLine:
    id: int
    name: str


def charts(runs: Sequence[Run], *, marked: bool = False) -> list[Chart]:
    """The objective's charts come first."""
    shown = scalars.shown(runs).order_by()
    rows = shown.values_list("tag").annotate(Sum("count"), Max("last_time"))
    marks = attempt_marks(shown) if marked else {}
    experiments = {run.experiment_id: run.experiment for run in runs}.values()
    tags = [tag for tag, *_ in rows]
    first = {it.objective_metric or choose(it.spec.objective, tags) for it in experiments}
    goals = [it.spec.objective for it in experiments]

    def place(chart: Chart) -> tuple[bool, bool, bool, str]:
        is_related = any(objective.might_need(goal, chart.tag, "") for goal in goals)
        return chart.tag not in first, not is_related, "loss" not in chart.tag.lower(), chart.tag

    found = (Chart(tag, int(count), time, marks.get(tag, [])) for tag, count, time in rows)
    return sorted(found, key=place)


def attempt_marks(many: QuerySet[Series]) -> dict[str, list[AttemptMark]]:
    """By tag, the step at which each attempt after the first starts."""
    chunks = Chunk.objects.filter(
        series__in=many.filter(attempt__gt=1), superseded=False, attempt__gt=1
    )
    starts = chunks.order_by("attempt").values_list("series__tag", "attempt")
    marks = defaultdict(list)
    for tag, attempt, step in starts.annotate(Min("low_step")):
        marks[tag].append(AttemptMark(attempt, step))
    return marks


def sources(run: Run) -> list[ChartLine]:
    """A source is identified by the id of its first series, as its name changes with the host."""
    rows = scalars.shown([run]).values("source").annotate(first=Min("id"), place=Min("rank"))
    ordered = rows.order_by(F("place").asc(nulls_last=True), "source")
    return [ChartLine(row["first"], row["source"]) for row in ordered]


def of_sources(run: Run, tag: str, ids: Sequence[int]) -> list[tuple[int, Series]]:
    """Each series of the tag that belongs to one of these `sources`, with that source's id."""
    lines = dict(run.series.filter(pk__in=ids).values_list("source", "id"))
    many = scalars.shown([run]).filter(tag=tag, source__in=lines).order_by("rank", "source", "id")
    return [(lines[series.source], series) for series in many]


def experiment_names(runs: Sequence[Run]) -> dict[int, str]:
    """By id, and distinct. Empty if the runs are all of one experiment."""
    names = {run.experiment_id: run.experiment.name for run in runs}
    if len(set(names.values())) < len(names):
        return {pk: f"{name} #{pk}" for pk, name in names.items()}
    return names if len(names) > 1 else {}


def run_lines(runs: Sequence[Run], separator: str = " / ") -> list[ChartLine]:
    """Labels repeat between experiments."""
    names = {pk: name + separator for pk, name in experiment_names(runs).items()}
    return [ChartLine(run.pk, names.get(run.experiment_id, "") + run.label) for run in runs]
