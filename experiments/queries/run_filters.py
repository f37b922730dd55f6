"""A filter of runs as people type it: `adam lr<0.01 objective<=0.3 "out of memory"`."""

import difflib
import json
import math
import re
from typing import Any

from django.db.models import Case, F, FloatField, Func, Q, Value, When, lookups
from django.db.models.functions import Cast, Coalesce

from experiments.models import Experiment, Series
from experiments.models.states import RunState
from experiments.objective import choice
from experiments.objective.choice import Fit
from experiments.objective.standings import MEAN_SCORE
from experiments.queries import filter_syntax, run_usage, text_search, values
from experiments.queries.filter_syntax import Expression, Term
from experiments.queries.filter_syntax import FilterError as FilterError
from experiments.spec.units import read_duration, read_memory

PARAMETER, METRIC = "params.", "metrics."
ELLIPSIS = "…"
MAX_COPIED_FROM = 20  # parameters in which a bare number is looked for
MAX_SPELLINGS = 4  # of one metric, that a condition looks at

_LOOKUPS: dict[str, Any] = {
    "<": lookups.LessThan,
    "<=": lookups.LessThanOrEqual,
    ">": lookups.GreaterThan,
    ">=": lookups.GreaterThanOrEqual,
}
_SEARCHED = ("label", "reason", "message", "notes", "params_json")
_FIELDS = {
    "state": "state",
    "status": "state",
    "label": "label",
    "run": "label",
    "reason": "reason",
}
_DIVERGED = Q(score=None) & ~Q(objective_text="")
_STATES = {state: Q(state=state) for state in RunState.values} | {
    "canceled": Q(state=RunState.CANCELLED),
    "paused": Q(state=RunState.WAITING, is_paused=True),
    "diverged": _DIVERGED,
    "nan": Q(objective_text="nan"),
}
_OBJECTIVE = Case(When(score__isnull=False, then=Cast("objective_text", FloatField())))


def parse(text: str, experiment: Experiment | None) -> Q:
    """With no experiment to look it up in, a bare name is a parameter's."""

    def any_of(expression: Expression) -> Q:
        alternatives = (
            Q(*(matching(it, experiment) if isinstance(it, Term) else any_of(it) for it in parts))
            for parts in expression
            if parts
        )
        return Q(*alternatives, _connector=Q.OR)

    return any_of(filter_syntax.read(text))


def matching(term: Term, experiment: Experiment | None) -> Q:
    if not term.name:
        return _has(term.value) if term.is_quoted else _stands_for(term.value, experiment)
    field = _FIELDS.get(term.name.lower())
    if field and experiment and term.name not in values.parameter_names(experiment):
        return _on_field(field, term)
    return _condition(term.name, term.operator, term.value, experiment)


def _has(text: str) -> Q:
    """A cell has an ellipsis where it was cut."""
    found = Q()
    for part in text.split(ELLIPSIS):
        in_json = Q(params_json__icontains=json.dumps(part)[1:-1])
        found &= text_search.contains(_SEARCHED, part) | in_json
    return found


def _stands_for(word: str, experiment: Experiment | None) -> Q:
    """A word may also be a state, or a number as a cell shows it."""
    found = _has(word) | _STATES.get(word.lower(), Q())
    if not (experiment and (number := _number(word)) and re.search("[.e]", word)):
        return found
    low, high = _rounded_from(word) or (float(number),) * 2
    scores = (low, high) if experiment.objective_goal == "min" else (-high, -low)
    curves = values.curves().filter(experiment=experiment, last_value__range=(low, high))
    found |= Q(score__range=scores) | Q(pk__in=curves.values("run"))
    if experiment.grouped_over:
        means = experiment.runs.order_by().values("group_number").alias(mean=MEAN_SCORE)
        found |= Q(group_number__in=means.filter(mean__range=scores))
    for name in experiment.spec.varied_parameters[:MAX_COPIED_FROM]:
        found |= _between(values.ParameterNumber(name), low, high)
    return found


def _on_field(field: str, term: Term) -> Q:
    if term.operator in _LOOKUPS:
        raise FilterError(f"{term.name} takes = or !=, not {term.operator}.")
    if field != "state":
        found = _is_text(F(field), term.value)
    elif (found := _STATES.get(term.value.lower(), Q())) == Q():
        raise FilterError(f"There is no state {term.value}. Choose from {', '.join(_STATES)}.")
    return ~found if term.operator == "!=" else found


def _is_text(left: Any, text: str) -> Q:
    if ELLIPSIS not in text:
        return Q(lookups.Exact(left, text))
    first, *middle, last = text.split(ELLIPSIS)
    inside = (lookups.Contains(left, part) for part in middle)
    return Q(lookups.StartsWith(left, first), *inside, lookups.EndsWith(left, last))


def column(name: str, experiment: Experiment | None) -> str:
    """The column that a metric's name stands for: val_loss may be validation/epoch_loss."""
    curves = values.curves().filter(experiment=experiment)
    if experiment is None or curves.filter(name=name).exists():
        return name
    rows = list(curves.values_list("name", "tag").distinct())
    found = sorted({it for it, tag in rows if tag == name})
    if len(found) > 1:
        raise FilterError(f"Say which {name} is meant: {' or '.join(found)}.")
    found += sorted(it for it, _ in rows if choice.fit(it, name) >= Fit.TRAINING)
    return found[0] if found else name


def _condition(name: str, operator: str, text: str, experiment: Experiment | None) -> Q:
    if _is_usage(name, experiment):
        return _on_usage(name.removeprefix(run_usage.COLUMN), operator, text)
    is_bare = name != "objective" and not name.startswith((PARAMETER, METRIC))
    if is_bare and (experiment is None or name in values.parameter_names(experiment)):
        name = PARAMETER + name
    number, is_parameter = _number(text), name.startswith(PARAMETER)
    if is_parameter and (number is not None or operator not in _LOOKUPS):
        return _on_parameter(name.removeprefix(PARAMETER), operator, text, number)
    columns = _columns(name, experiment) if is_bare and experiment and not is_parameter else []
    if (
        text.lower() == "nan"
        and operator == "="
        and (name == "objective" or _is_the_objective(name, experiment))
    ):
        return _STATES["nan"]
    if number is None:
        raise FilterError(f"{name.removeprefix(PARAMETER)}{operator} needs a number, not {text}.")
    if name.startswith(METRIC):
        columns = [column(name.removeprefix(METRIC), experiment)]
    # The objective is read from text, so the bound goes through the same parser.
    by_objective = _compare(_OBJECTIVE, operator, Cast(Value(number), FloatField()), text)
    if not columns:
        return by_objective
    lasts = [values.last(experiment, it) for it in columns]
    last = Coalesce(*lasts) if lasts[1:] else lasts[0]
    by_last = _compare(last, operator, Value(float(text)), text)
    if _is_the_objective(name, experiment):  # which a run lacks until it ends
        return by_objective | (Q(objective_text="") & by_last)
    return by_last


def _is_usage(name: str, experiment: Experiment | None) -> bool:
    """A parameter or a metric of the same name comes first."""
    if name.removeprefix(run_usage.COLUMN) not in run_usage.TOTALS:
        return False
    if experiment is None:
        return True
    is_metric = values.curves().filter(experiment=experiment, name=name).exists()
    return not (is_metric or name in values.parameter_names(experiment))


def _on_usage(name: str, operator: str, text: str) -> Q:
    """The amount may have a unit: 4G, 2h or 50%."""
    try:
        if (number := _number(text.removesuffix("%"))) is not None:
            bound = float(number)
        elif name.endswith("_percent"):
            raise ValueError(f"it needs a number, not {text}")
        else:
            bound = read_memory(text) << 20 if name.endswith("_bytes") else read_duration(text)
    except ValueError as error:
        raise FilterError(f"{name}{operator}: {error}.") from None
    return _compare(run_usage.total(name), operator, Value(float(bound)))


def _is_the_objective(name: str, experiment: Experiment | None) -> bool:
    if experiment is None:
        return False
    return name in (experiment.objective_metric, experiment.spec.objective.metric)


def _columns(name: str, experiment: Experiment) -> list[str]:
    """The series names that may hold this metric, best first: val_loss may be val/loss."""
    known = values.names(Series.objects.filter(experiment=experiment).order_by())
    is_objective = _is_the_objective(name, experiment)
    metric = experiment.objective_metric if is_objective else name
    if not is_objective and name not in known:
        metric = column(name, experiment)
    fits = {it: fit for it in known if (fit := choice.fit(it, metric)) >= Fit.TRAINING}
    if fits or is_objective:
        return sorted(fits, key=lambda it: -fits[it])[:MAX_SPELLINGS]
    parameters = values.parameter_names(experiment)
    near = difflib.get_close_matches(name, [*parameters, "objective", *known], 1)
    hint = f"Did you mean {near[0]}?" if near else "To look for it as text, put it all in quotes."
    raise FilterError(f"No parameter or metric is called {name}. {hint}")


def _on_parameter(name: str, operator: str, text: str, number: str | None) -> Q:
    if number is not None:
        template = "CAST(%(expressions)s AS numeric)"
        bound = Func(Value(number), template=template, output_field=FloatField())
        if operator in _LOOKUPS:
            return _compare(values.ParameterNumber(name), operator, bound, text)
    spellings = {text, {"True": "true", "False": "false", "None": "null"}.get(text, text)}
    if text.startswith(("[", "{")):
        spellings.add(text.replace(" ", ""))
    equal = Q(lookups.In(values.ParameterText(name), sorted(spellings)))
    if number is not None:
        equal |= _compare(values.ParameterNumber(name), "=", bound, text)
    elif ELLIPSIS in text:
        equal |= _is_text(values.ParameterText(name), text)
    # A run without the parameter differs too, where SQL's NOT would leave it out.
    return Q(lookups.Exact(Case(When(equal, then=1), default=0), int(operator != "!=")))


def _compare(left: Any, operator: str, right: Any, text: str = "") -> Q:
    """A value equals the number `text` if a cell would show it so."""
    found = Q(_LOOKUPS.get(operator, lookups.Exact)(left, right))
    if "=" in operator and (ends := _rounded_from(text)):
        found |= _between(left, *ends)
    return ~found if operator == "!=" else found


def _between(left: Any, low: float, high: float) -> Q:
    return Q(lookups.Range(left, (low, high)))


def _rounded_from(text: str) -> tuple[float, float] | None:
    """The numbers that read as this one with six digits. Whole numbers are shown in full."""
    number = float(text) if _number(text) else 0.0
    is_whole = text.lstrip("+-").isdecimal() and abs(number) >= 1e6
    if not 1e-300 < abs(number) < 1e300 or is_whole or float(f"{number:.6g}") != number:
        return None
    size = abs(number)
    above, below = (0.5 * 10 ** (math.floor(math.log10(it)) - 5) for it in (size, size * 0.9999999))
    return (size - below, size + above) if number > 0 else (-size - above, -size + below)


def _number(text: str) -> str | None:
    """Spelled so that both databases can read it."""
    try:
        if not math.isfinite(float(text)):
            return None
        return str(int(text)) if text.lstrip("+-").isdecimal() else repr(float(text))
    except ValueError:
        return None
