"""The one number by which runs are ranked."""

import math
from collections.abc import Sequence
from enum import IntEnum

from experiments.metrics import echoes, spelling
from experiments.models import Run, Series
from experiments.spec import Objective

DEFAULT_METRICS = ("val_loss", "loss")


class _Fit(IntEnum):
    """How well a curve answers to a metric's name. The examples are for `loss`."""

    NONE = 0
    GROUPED = 1  # generator/loss
    HELD_OUT = 2  # loss, in validation/
    TRAINING = 3  # Loss/train, or Keras's epoch_loss in train/
    RESPELT = 4  # Loss
    EXACT = 5


def score(objective: Objective, value: float | None) -> float | None:
    """The value as something to minimise, or None if it is of no use."""
    if value is None or not math.isfinite(value):
        return None
    return value if objective.goal == "min" else -value


def might_need(objective: Objective, tag: str, origin: str) -> bool:
    return any(_closeness(tag, origin, metric) for metric in _metrics(objective))


def curves(objective: Objective, series: Sequence[Series]) -> list[Series]:
    """Those of one run's series that the objective is read from."""
    usable = [one for one in series if one.count and not echoes.is_remainder(one)]
    for metric in _metrics(objective):
        fits = {one: fit for one in usable if (fit := _closeness(one.tag, one.origin, metric))}
        if not fits:
            continue
        first, *others = sorted(fits, key=lambda one: _preference(one, fits[one]))
        if objective.across == "first":
            return [first]
        by_source = {_source(first): first}
        for one in others:
            twin = (one.kind, one.tag, fits[one]) == (first.kind, first.tag, fits[first])
            # Often every rank prints a value, and only rank 0 writes it.
            fellow = None not in (one.rank, first.rank) and fits[one] >= _Fit.TRAINING
            if twin or fellow:
                by_source.setdefault(_source(one), one)
        return list(by_source.values())
    return []


def measure(run: Run, objective: Objective) -> float | None:
    printed = float(run.printed_result) if run.printed_result else None
    if objective.metric is None and printed is not None:
        return printed
    values = [_pick(objective, one) for one in curves(objective, list(run.series.all()))]
    if values:
        return sum(values) / len(values)
    return printed if run.experiment.spec.candle else None  # its runner prints that metric


def record(run: Run) -> str:
    """Store the objective of a run that has ended. Returns why it has none, or empty text."""
    objective = run.experiment.spec.objective
    value = measure(run, objective)
    Run.objects.filter(pk=run.pk).update(
        objective_text="" if value is None else repr(value), score=score(objective, value)
    )
    return f"It has no objective, as it reported no {describe(objective)}." if value is None else ""


def describe(objective: Objective) -> str:
    return objective.metric or "`result:` line, val_loss or loss"


def _metrics(objective: Objective) -> Sequence[str]:
    return (objective.metric,) if objective.metric else DEFAULT_METRICS


def _closeness(tag: str, origin: str, metric: str) -> _Fit:
    words, wanted = spelling.words(tag, origin), spelling.words(metric)
    if tag == metric:
        return _Fit.EXACT if words - wanted <= {spelling.TRAIN} else _Fit.HELD_OUT
    if words == wanted:
        return _Fit.RESPELT
    if words == wanted | {spelling.TRAIN}:
        return _Fit.TRAINING
    return _Fit.GROUPED if tag.lower().endswith(f"/{metric.lower()}") else _Fit.NONE


def _preference(series: Series, fit: _Fit) -> tuple[int, bool, int, str, str]:
    """A file holds the value in full, where a log holds it rounded."""
    printed = series.kind == Series.Kind.PRINTED
    if printed and series.hidden:  # an echo yields to the file, however that spells it
        fit = min(fit, _Fit.TRAINING)
    return -fit, printed, series.rank or 0, series.origin, series.tag


def _source(series: Series) -> int | str:
    return series.origin if series.rank is None else series.rank


def _pick(objective: Objective, series: Series) -> float:
    if objective.pick == "last":
        return series.last
    best = series.low if objective.goal == "min" else series.high
    return math.nan if best is None else best
