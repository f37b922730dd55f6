"""Which metric is the objective, given the names of those that runs have reported.

The order of preference depends on the names alone, so the choice is the same whatever order the
runs end in.
"""

import re
from collections.abc import Iterable
from enum import IntEnum

from experiments.readers import tag_aliases
from experiments.spec import Objective, directions
from experiments.spec.directions import RESULT, Goal

_PHASE_ORDER = {tag_aliases.VAL: 0, tag_aliases.EVAL: 0, tag_aliases.TEST: 1}
_TRAINING = len(set(_PHASE_ORDER.values()))
# With these a name still means the whole loss, where box_loss is a part of it.
_OF_THE_WHOLE = frozenset({"total", "overall", "mean", "avg", "average", "reduced"})
# XGBoost and LightGBM number their data sets. The first is often the training set.
_NUMBERED_SET = re.compile(r"valid(?:ation)?_([0-9]{1,4})(?![0-9])")


class Fit(IntEnum):
    """How well a curve's name answers to a metric's. The examples are for `loss`."""

    NONE = 0
    GROUPED = 1  # generator/loss
    HELD_OUT = 2  # validation/loss
    TRAINING = 3  # Loss/train, or Keras's train/epoch_loss. From here on it is the same metric
    SYNONYM = 4  # for val_loss, eval_loss
    RESPELT = 5  # Loss
    EXACT = 6


def fit(name: str, metric: str) -> Fit:
    if name == metric:
        return Fit.EXACT
    has, wanted = tag_aliases.meaning(name), tag_aliases.meaning(metric)
    if has == wanted:
        return Fit.RESPELT if tag_aliases.words(name) == tag_aliases.words(metric) else Fit.SYNONYM
    if has == wanted | {tag_aliases.TRAIN}:
        return Fit.TRAINING
    if has - tag_aliases.HELD_OUT == wanted and "/" in name:
        return Fit.HELD_OUT
    return Fit.GROUPED if name.lower().endswith(f"/{metric.lower()}") else Fit.NONE


def choose(objective: Objective, names: Iterable[str]) -> str | None:
    """The metric to rank by, or None if no name will do."""
    if (metric := objective.metric) is None:
        usable = [name for name in names if name == RESULT or directions.measure(name)]
        return min(usable, key=lambda name: _preference(name, objective.goal), default=None)
    fits = {name: found for name in names if (found := fit(name, metric))}
    if any(found >= Fit.TRAINING for found in fits.values()):
        return metric
    return min(fits, key=lambda name: (-fits[name], _phase(name), name), default=None)


def goal_of(objective: Objective, metric: str) -> Goal:
    """A metric that qboard chose goes the way that its name tells, unless the file says `max`."""
    if objective.metric is None and objective.goal == "min":
        return directions.direction(metric) or "min"
    return objective.goal


def might_need(objective: Objective, tag: str, origin: str) -> bool:
    """Whether this curve may give the objective."""
    return choose(objective, [tag_aliases.name(tag, origin)]) is not None


def is_likely(objective: Objective, tag: str, origin: str) -> bool:
    """As `might_need`, but not for parts such as loss_17, of which a run may have thousands."""
    name = tag_aliases.name(tag, origin)
    if objective.metric:
        return fit(name, objective.metric) >= Fit.HELD_OUT
    return might_need(objective, tag, origin) and len(_specific(name)) == 1


def _preference(name: str, goal: Goal) -> tuple[bool, bool, int, int, int, int, int, int, str]:
    place, direction = directions.measure(name) or (0, goal)
    numbered = _NUMBERED_SET.match(name)
    return (
        name != RESULT,
        goal == "max" and direction != goal,
        _phase(name),
        place,
        len(_specific(name)),
        -int(numbered[1]) if numbered else 0,
        len(tag_aliases.words(name)),
        len(name),
        name,
    )


def _phase(name: str) -> int:
    return min(
        (_PHASE_ORDER.get(it, _TRAINING) for it in tag_aliases.words(name)), default=_TRAINING
    )


def _specific(name: str) -> frozenset[str]:
    return tag_aliases.words(_NUMBERED_SET.sub("", name)) - tag_aliases.PHASES - _OF_THE_WHOLE
