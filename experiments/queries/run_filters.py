"""A filter of runs as people type it: `adam lr<0.01 objective<=0.3 "out of memory"`."""

import difflib
import math
import re
from typing import Any

from django.db.models import Case, FloatField, Func, Q, Value, When, lookups
from django.db.models.functions import Cast, Coalesce

from experiments.models import Experiment, Series
from experiments.objective import choice
from experiments.objective.choice import Fit
from experiments.queries import run_usage, values
from experiments.spec.units import read_duration, read_memory

PARAMETER, METRIC = "params.", "metrics."
MAX_TERMS = 12
MAX_SPELLINGS = 4  # of one metric, that a condition looks at

_WORD = r'"[^"]*"|[^\s<>=!"]+'
_TERM = re.compile(rf'({_WORD})\s*(<=|>=|==|!=|<|>|=)\s*({_WORD})?|("[^"]*"|[^\s"]+)')
_LOOKUPS: dict[str, Any] = {
    "<": lookups.LessThan,
    "<=": lookups.LessThanOrEqual,
    ">": lookups.GreaterThan,
    ">=": lookups.GreaterThanOrEqual,
}
_SEARCHED = ("label", "reason", "message", "notes", "params_json")
_OBJECTIVE = Case(When(score__isnull=False, then=Cast("objective_text", FloatField())))


class FilterError(ValueError):
    """A filter or an ordering that cannot be read. The message says how to correct it."""

    def __init__(self, message: str, field: str = "q") -> None:
        super().__init__(message)
        self.field = field


def parse(text: str, experiment: Experiment | None) -> list[Q]:
    """With no experiment to look it up in, a bare name is a parameter's."""
    terms = _TERM.findall(text)
    if len(terms) > MAX_TERMS:
        raise FilterError(f"A filter takes at most {MAX_TERMS} words and conditions.")
    found = []
    for name, operator, value, word in terms:
        if not operator:
            found.append(_has(word))
        elif not value:
            raise FilterError(f"{name}{operator} needs a value, as in lr<0.01.")
        else:
            found.append(_condition(name.strip('"'), operator, value.strip('"'), experiment))
    return found


def _has(word: str) -> Q:
    if word[0] in "<>=":
        raise FilterError(f"{word} needs a name before it, as in lr<0.01.")
    return Q(*((f"{it}__icontains", word.strip('"')) for it in _SEARCHED), _connector=Q.OR)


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
    if number is None:
        raise FilterError(f"{name.removeprefix(PARAMETER)}{operator} needs a number, not {text}.")
    if name.startswith(METRIC):
        columns = [column(name.removeprefix(METRIC), experiment)]
    # The objective is read from text, so the bound goes through the same parser.
    by_objective = _compare(_OBJECTIVE, operator, Cast(Value(number), FloatField()))
    if not columns:
        return by_objective
    lasts = [values.last(experiment, it) for it in columns]
    by_last = _compare(Coalesce(*lasts) if lasts[1:] else lasts[0], operator, Value(float(text)))
    if experiment and _is_the_objective(name, experiment):  # which a run lacks until it ends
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


def _is_the_objective(name: str, experiment: Experiment) -> bool:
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
            return _compare(values.ParameterNumber(name), operator, bound)
    spellings = {text, text.lower()} if text in ("True", "False") else {text}
    if text.startswith(("[", "{")):
        spellings.add(text.replace(" ", ""))
    equal = Q(lookups.In(values.ParameterText(name), sorted(spellings)))
    if number is not None:
        equal |= _compare(values.ParameterNumber(name), "=", bound)
    # A run without the parameter differs too, where SQL's NOT would leave it out.
    return Q(lookups.Exact(Case(When(equal, then=1), default=0), int(operator != "!=")))


def _compare(left: Any, operator: str, right: Any) -> Q:
    found = Q(_LOOKUPS.get(operator, lookups.Exact)(left, right))
    return ~found if operator == "!=" else found


def _number(text: str) -> str | None:
    """Spelled so that both databases can read it."""
    try:
        if not math.isfinite(float(text)):
            return None
        return str(int(text)) if text.lstrip("+-").isdecimal() else repr(float(text))
    except ValueError:
        return None
