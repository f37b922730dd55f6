"""Dictionaries inside dictionaries, several on one line, or one laid out over several lines.

Configurations are printed in the same ways, so they are judged as a whole, at the last brace.
"""

import re
from functools import lru_cache
from typing import Any, NamedTuple

from experiments.readers.points import MAX_TAGS
from experiments.readers.printed.batches import StepRule
from experiments.readers.printed.counters import counters_in
from experiments.readers.printed.dicts import ITEM, KEY, STEPS
from experiments.readers.printed.logs import Action, RankLog
from experiments.readers.printed.names import (
    PHASES,
    NameRole,
    held_out_phase,
    in_phase,
    is_measured,
    is_worth_a_curve,
    quotes_values,
    repeats_the_best,
    role_of,
)
from experiments.readers.printed.shapes import MISSING, Getter, LineShape, Numbers, getter

FORMAT = "nested_dicts"
MAX_DEPTH = 8

_TOKEN = re.compile(rf"(?:{KEY.pattern})?\{{|\}}|{ITEM.pattern}|{KEY.pattern}")
_COUNTERS = frozenset({*STEPS, "epoch", "round"})
_RESULTS = re.compile("metrics|results?|losses|scores|stats|logs?")
_OPENING = re.compile(r"""\{(?:['"]|$)""")
_CONTINUATION = re.compile(r"\s|[}\]]")


class _Token(NamedTuple):
    brace: str = ""
    key: str = ""  # of a dictionary that has none, the set that the text before it names
    get: Getter | None = None
    is_whole: bool = False
    is_measured: bool = False
    is_wanted: bool = False


def learn(shape: LineShape) -> Action | None:
    line = shape.body
    if not (opening := _OPENING.search(line)) or line.startswith("    "):
        return None
    lead = line[: opening.start()]
    if line.count("{") == line.count("}") == 1 or line.count("}") > line.count("{"):
        return None
    is_quoted = quotes_values(shape.prefix + lead) or repeats_the_best(lead)
    counters = counters_in(lead)
    get_counters = getter(counters.step, counters.epoch)

    def read(log: RankLog, numbers: Numbers) -> None:
        step, epoch = get_counters(numbers)
        log.report = {"format": FORMAT, "path": [], "values": [], "step": step, "epoch": epoch}
        log.report["is_refused"] = is_quoted
        _take(log, log.report, shape, numbers)

    return read


def read_next(log: RankLog, report: dict[str, Any], shape: LineShape, numbers: Numbers) -> bool:
    if shape.prefix or not _CONTINUATION.match(shape.body):
        close(log, report)
        return False
    _take(log, report, shape, numbers)
    return True


def close(log: RankLog, _report: dict[str, Any]) -> None:
    """What lacks its last brace gives nothing."""
    log.report = None


def _take(log: RankLog, report: dict[str, Any], shape: LineShape, numbers: Numbers) -> None:
    path = report["path"]
    report["is_refused"] |= shape.studied(_has_setting)
    for token in shape.studied(_tokens):
        if token.brace == "{":
            path.append(token.key)
        elif token.brace:
            del path[-1:]
        elif token.get is None:
            report["has_text"] = True
        elif len(path) == 1 and token.is_whole and token.key in _COUNTERS:
            report["step" if token.key in STEPS else "epoch"] = token.get(numbers)[0]
        elif (
            token.is_wanted and len(report["values"]) < MAX_TAGS and (tag := _tag(token.key, *path))
        ):
            report["values"].append([tag, token.get(numbers)[0]])
            report["has_metric"] = report.get("has_metric") or token.is_measured
    if len(path) > MAX_DEPTH:
        close(log, report)
    elif not path:
        close(log, report)
        _add(log, report)


def _add(log: RankLog, report: dict[str, Any]) -> None:
    values, step, epoch = report["values"], report["step"], report["epoch"]
    is_ambiguous = len(dict(values)) < len(values)  # as in a list of dictionaries
    if report["is_refused"] or is_ambiguous or not report.get("has_metric"):
        return
    if step != MISSING:
        log.add_stored(values, StepRule.RUN_ON, step, epoch)
    elif epoch != MISSING:
        log.add_stored(values, StepRule.SUMMARY, epoch)
    elif not report.get("has_text"):
        log.add_stored(values, StepRule.SUMMARY, log.memory.get("epoch", MISSING))


def _has_setting(shape: LineShape) -> bool:
    return any(role_of(key) is NameRole.SETTING for key in KEY.findall(shape.body))


@lru_cache(maxsize=1024)
def _tag(key: str, *path: str) -> str | None:
    """None unless the dictionaries around the key hold a set's values or results."""
    if not all(not name or name in PHASES or _RESULTS.fullmatch(name) for name in path):
        return None
    phase = next((PHASES[name] for name in path if name in PHASES), None)
    return in_phase(phase, key)


def _tokens(shape: LineShape) -> list[_Token]:
    line, tokens, end = shape.body + ",", [], 0
    for found in _TOKEN.finditer(line):
        group, key, number, other = found.groups()
        if found[0].endswith("{"):
            tokens.append(_Token("{", group or held_out_phase(line[end : found.start()]) or ""))
        elif key:
            judged = number.isdigit(), is_measured(key, number), is_worth_a_curve(key, number)
            tokens.append(_Token("", key, getter(number), *judged))
        else:
            tokens.append(_Token(key=other) if other else _Token("}"))
        end = found.end()
    return tokens
