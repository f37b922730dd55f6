"""Validates a document as a Spec, and rewords pydantic's errors for users."""

from collections.abc import Iterator
from itertools import islice

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from clusters.text import nearest, shown
from experiments.spec.after import After
from experiments.spec.code import Code
from experiments.spec.errors import Problem, SpecError
from experiments.spec.fields import Section
from experiments.spec.limits import MAX_FILE_BYTES, MAX_PROBLEMS
from experiments.spec.model import Spec
from experiments.spec.search import EarlyStopping, Search
from experiments.spec.sections import (
    Candle,
    Continuation,
    Metrics,
    Objective,
    Pack,
    RunResources,
    TimelineOptions,
)
from experiments.spec.values import dotted, faults

_SECTIONS: dict[str, type[Section]] = {
    "": Spec,
    "resources": RunResources,
    "search": Search,
    "search.early_stopping": EarlyStopping,
    "code": Code,
    "after": After,
    "candle": Candle,
    "objective": Objective,
    "pack": Pack,
    "continuation": Continuation,
    "metrics": Metrics,
    "timeline": TimelineOptions,
}
# What schedulers and other tools call the same things.
_OTHER_NAMES = {
    "partition": "queue",
    "account": "allocation",
    "time": "walltime",
    "mem": "memory",
    "ppn": "ranks_per_node",
    "gpus": "gpus_per_node",
    "cpus": "cpus_per_rank",
    "direction": "goal",
    "branch": "ref",
    "cmd": "command",
}
_EXPECTED = {
    "int": "a whole number",
    "float": "a number",
    "finite": "a finite number",
    "bool": "true or false",
    "list": "a list",
    "dict": "a mapping of names to values",
    "model": "a mapping",
}
_BOUNDS = {"ge": "at least", "gt": "more than", "le": "at most", "lt": "less than"}


def parse(document: object) -> Spec:
    """Validate a document. Nothing is opened: files must come inside it."""
    problems = list(islice(faults(document, longest=2 * MAX_FILE_BYTES), MAX_PROBLEMS))
    if problems:
        raise SpecError(problems)
    try:
        return Spec.model_validate(document)
    except ValidationError as error:
        found = (problem for item in error.errors(include_url=False) for problem in _explain(item))
        raise SpecError(islice(found, MAX_PROBLEMS)) from None


def _explain(error: ErrorDetails) -> Iterator[Problem]:
    field = dotted(*(str(part)[:200] for part in error["loc"]))
    cause = error.get("ctx", {}).get("error")
    if isinstance(cause, SpecError):
        for problem in cause.problems:
            in_full = f"{problem.field}.".startswith(f"{field}.")
            yield Problem(
                problem.field if in_full else dotted(field, problem.field), problem.message
            )
    elif error["type"] == "extra_forbidden":
        yield Problem(field, _unknown_key(dotted(*error["loc"][:-1]), str(error["loc"][-1])))
    elif (
        error["type"] != "default_factory_not_called"
    ):  # caused by another problem, which is reported
        yield Problem(field, str(cause) if cause else _reworded(error, field))


def _reworded(error: ErrorDetails, field: str) -> str:
    kind, context, given = error["type"], error.get("ctx", {}), shown(error["input"])
    if kind == "missing":
        return "is required"
    if kind == "too_long":
        return f"has more than {context['max_length']:,} entries"
    for bound, wording in _BOUNDS.items():
        if bound in context:
            return f"must be {wording} {context[bound]:,}, not {given}"
    if kind == "model_type" and field:
        keys = ", ".join(_SECTIONS[field].model_fields)
        return f"expected a mapping with keys among {keys}, not {given}"
    expected = _EXPECTED.get(kind.partition("_")[0])
    return f"expected {expected}, not {given}" if expected else error["msg"]


def _unknown_key(section: str, key: str) -> str:
    known = [name for name in _SECTIONS[section].model_fields if not name.endswith("parameters")]
    meant = _OTHER_NAMES.get(key, key)
    if meant in known:
        return f"unknown key. Did you mean {meant}?"
    for other, model in _SECTIONS.items():
        if meant in model.model_fields and meant != "parameters":
            place = dotted(other, meant) if other else f"{meant}, at the top level"
            return f"unknown key. Did you mean {place}?"
    if close := nearest(key, known):
        return f"unknown key. Did you mean {close}?"
    return f"unknown key. The keys here are {', '.join(known)}"
