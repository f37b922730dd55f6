"""A filter of runs as people type it: `adam lr<0.01 objective<=0.3 "out of memory"`."""

import difflib
import math
import re
from typing import Any

from django.db.models import Case, FloatField, Func, Q, Value, When, lookups
from django.db.models.functions import Cast

from experiments.models import Experiment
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
            key = _resolve(name.strip('"'), experiment)
            found.append(_condition(key, operator, value.strip('"')))
    return found


def _has(word: str) -> Q:
    if word[0] in "<>=":
        raise FilterError(f"{word} needs a name before it, as in lr<0.01.")
    return Q(*((f"{it}__icontains", word.strip('"')) for it in _SEARCHED), _connector=Q.OR)


def _resolve(name: str, experiment: Experiment | None) -> str:
    if name == "objective" or name.startswith((PARAMETER, METRIC)):
        return name
    if experiment is None or name in (parameters := values.parameter_names(experiment)):
        return PARAMETER + name
    if name == experiment.spec.objective.metric:
        return "objective"
    curves = values.curves().filter(experiment=experiment)
    if curves.filter(tag=name).exists():
        return METRIC + name
    near = difflib.get_close_matches(name, [*parameters, "objective", *values.tags(curves)], 1)
    hint = f"Did you mean {near[0]}?" if near else "To look for it as text, put it all in quotes."
    raise FilterError(f"No parameter or metric is called {name}. {hint}")


def _condition(key: str, operator: str, text: str) -> Q:
    number, is_parameter = _number(text), key.startswith(PARAMETER)
    if number is None and (operator in _LOOKUPS or not is_parameter):
        raise FilterError(f"{key.removeprefix(PARAMETER)}{operator} needs a number, not {text}.")
    if is_parameter:
        return _on_parameter(key.removeprefix(PARAMETER), operator, text, number)
    if key == "objective":  # read from text, so the bound goes through the same parser
        return _compare(_OBJECTIVE, operator, Cast(Value(number), FloatField()))
    last = values.leading(key.removeprefix(METRIC), "pk", "last_value")
    return _compare(last, operator, Value(float(text)))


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
