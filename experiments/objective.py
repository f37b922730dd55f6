"""The one number by which runs are ranked."""

import math
from collections.abc import Sequence

from experiments.models import Run, Series
from experiments.spec import Objective

DEFAULT_METRICS = ("val_loss", "loss")


def score(objective: Objective, value: float | None) -> float | None:
    """The value as something to minimise, or None if it is of no use."""
    if value is None or not math.isfinite(value):
        return None
    return value if objective.goal == "min" else -value


def might_need(objective: Objective, tag: str, origin: str) -> bool:
    return any(_closeness(tag, origin, metric) for metric in _metrics(objective))


def curves(objective: Objective, series: Sequence[Series]) -> list[Series]:
    """Those of one run's series that the objective is read from."""
    for metric in _metrics(objective):
        fits = {one: _closeness(one.tag, one.origin, metric) for one in series if one.count}
        if not any(fits.values()):
            continue
        # A file holds the value in full, where a log holds it rounded.
        order = {one: (-fit, one.kind == Series.Kind.PRINTED) for one, fit in fits.items() if fit}
        best = sorted(order, key=lambda one: (order[one], one.rank or 0, one.origin, one.tag))
        alike = [one for one in best if (one.kind, one.tag) == (best[0].kind, best[0].tag)]
        return alike if objective.across == "mean" else alike[:1]
    return []


def measure(run: Run, objective: Objective) -> float | None:
    printed = float(run.printed_result) if run.printed_result else None
    if objective.metric is None and printed is not None:
        return printed
    values = [_pick(objective, one) for one in curves(objective, list(run.series.all()))]
    if values:
        return sum(values) / len(values)
    return printed if run.experiment.spec.candle else None  # its runner prints that metric


def describe(objective: Objective) -> str:
    return objective.metric or "`result:` line, val_loss or loss"


def _metrics(objective: Objective) -> Sequence[str]:
    return (objective.metric,) if objective.metric else DEFAULT_METRICS


def _closeness(tag: str, origin: str, metric: str) -> int:
    """3 for the very name, 2 for another spelling of it, 1 for it within a group, else 0."""
    if tag == metric:
        return 3
    name, metric = tag.lower(), metric.lower()
    if name.startswith("epoch_"):  # Keras tells training from validation by the directory
        name = name.removeprefix("epoch_")
        if origin.endswith("validation"):
            name = f"val_{name}"
    if name.replace("/", "_") == metric:
        return 2
    return int(name.endswith(f"/{metric}"))


def _pick(objective: Objective, series: Series) -> float:
    if objective.pick == "last":
        return series.last
    best = series.low if objective.goal == "min" else series.high
    return math.nan if best is None else best
