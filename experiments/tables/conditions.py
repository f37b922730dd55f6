"""A filter of runs as people type it: `adam lr<0.01 objective<=0.3 "out of memory"`."""

import difflib
import math
import re
from typing import Any

from django.db.models import Case, FloatField, Func, Q, Value, When, lookups
from django.db.models.functions import Cast

from experiments.models import Experiment
from experiments.objective import choice
from experiments.objective.choice import Fit
from experiments.spec import Objective
from experiments.tables import values

PARAMETER, METRIC = "params.", "metrics."
MAX_TERMS = 12

_WORD = r'"[^"]*"|[^\s<>=!"]+'
_TERM = re.compile(rf'({_WORD})\s*(<=|>=|==|!=|<|>|=)\s*({_WORD})?|("[^"]*"|[^\s"]+)')
_LOOKUPS: dict[str, Any] = {
    "<": lookups.LessThan,
    "<=": lookups.LessThanOrEqual,
    ">": lookups.GreaterThan,
    ">=": lookups.GreaterThanOrEqual,
}
_OBJECTIVE_OR_LAST = "objective or last"  # what the name of the objective's metric stands for
_SEARCHED = ("label", "reason", "message", "notes", "params_json")
_OBJECTIVE = Case(When(score__isnull=False, then=Cast("objective_text", FloatField())))


class FilterError(ValueError):
    """A filter or an ordering that cannot be read. The message says how to mend it."""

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
    found = found or sorted({it for it, _ in rows if choice.fit(it, name) >= Fit.TRAINING})
    if len(found) > 1:
        raise FilterError(f"Say which {name} is meant: {' or '.join(found)}.")
    return found[0] if found else name


def _resolve(name: str, experiment: Experiment | None) -> str:
    if name == "objective" or name.startswith(PARAMETER):
        return name
    if name.startswith(METRIC):
        return METRIC + column(name.removeprefix(METRIC), experiment)
    if experiment is None or name in (parameters := values.parameter_names(experiment)):
        return PARAMETER + name
    if name in (experiment.objective_metric, experiment.spec.objective.metric):
        return _OBJECTIVE_OR_LAST
    curves = values.curves().filter(experiment=experiment)
    if curves.filter(name=(found := column(name, experiment))).exists():
        return METRIC + found
    near = difflib.get_close_matches(name, [*parameters, "objective", *values.names(curves)], 1)
    hint = f"Did you mean {near[0]}?" if near else "To look for it as text, put it all in quotes."
    raise FilterError(f"No parameter or metric is called {name}. {hint}")


def _condition(name: str, operator: str, text: str, experiment: Experiment | None) -> Q:
    key = _resolve(name, experiment)
    number, is_parameter = _number(text), key.startswith(PARAMETER)
    if number is None and (operator in _LOOKUPS or not is_parameter):
        raise FilterError(f"{name.removeprefix(PARAMETER)}{operator} needs a number, not {text}.")
    if is_parameter:
        return _on_parameter(key.removeprefix(PARAMETER), operator, text, number)
    if key.startswith(METRIC):
        last = values.last(experiment, key.removeprefix(METRIC))
        return _compare(last, operator, Value(float(text)))
    # The objective is read from text, so the bound goes through the same parser.
    found = _compare(_OBJECTIVE, operator, Cast(Value(number), FloatField()))
    if key == _OBJECTIVE_OR_LAST and experiment:
        for it in _objective_columns(experiment):
            last = values.last(experiment, it)
            found |= Q(objective_text="") & _compare(last, operator, Value(float(text)))
    return found


def _objective_columns(experiment: Experiment) -> list[str]:
    """Those that show the objective's metric, which a run has before it has an objective."""
    names = values.names(values.curves().filter(experiment=experiment))
    wanted = experiment.objective_metric
    metric = choice.choose(Objective(metric=wanted, goal="min"), names) if wanted else None
    return [it for it in names if metric and choice.fit(it, metric) >= Fit.TRAINING]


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
