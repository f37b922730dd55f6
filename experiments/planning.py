"""The runs that are known when an experiment is submitted."""

from experiments.spec import groups
from experiments.spec.batch.rules import array_runs
from experiments.spec.model import Spec
from experiments.spec.plans import PlannedRun, default_label


def planned_runs(spec: Spec) -> list[PlannedRun]:
    """The runs known beforehand: for a search, its grid or its initial design."""
    rows = spec.plan or [PlannedRun(default_label(1), {})]
    if search := spec.search:
        from experiments.search import suggest  # loads scipy

        count = search.budget if search.method == "grid" else min(search.design_size, search.budget)
        known = search.warm_start if isinstance(search.warm_start, list) else []
        history = [(params, y if spec.objective.goal == "min" else -y) for params, y in known]
        points = suggest(
            search.space, history, count, search.seed, search.method, design_size=search.design_size
        )
        rows = [PlannedRun(default_label(n), point) for n, point in enumerate(points, 1)]
    if spec.repeats:
        rows = groups.distinct(spec, rows)
        seeds = range(1, spec.repeats + 1)
        rows = [run for row in rows for run in groups.with_seeds(spec, row, seeds)]
    runs = [PlannedRun(row.label, spec.params | row.params) for row in rows]
    is_plan = bool(spec.plan or spec.repeats)
    return array_runs(spec.script, runs, is_plan=is_plan) if spec.script else runs
