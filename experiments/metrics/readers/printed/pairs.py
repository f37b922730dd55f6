"""Hand-written lines of `name=value`, `name: value` or `name value`.

Settings, source code and messages look much the same, so a line must earn its points: it names a
metric beside a step or an epoch, or it holds next to nothing but its values.
"""

import re
from decimal import Decimal

from experiments.metrics.readers.printed.counters import may_have_position, position_in
from experiments.metrics.readers.printed.logs import Log
from experiments.metrics.readers.printed.names import (
    MAX_VALUES,
    NAME,
    NUMBER,
    WRAPPER,
    Kind,
    held_out_phase,
    in_phase,
    is_aside,
    is_fraction,
    kind_of,
)

_PHASES = {"training": "train", "validation": "val", "valid": "val", "testing": "test"} | {
    phase: phase for phase in ("train", "val", "test", "eval", "dev")
}
_AVERAGES = ("avg", "avg.", "average", "mean", "running", "current", "batch", "minibatch", "epoch")
_QUALIFIERS = (
    "best|final|total|learning|grad|top-?[15]|lm|policy|value|generator|discriminator|[gd]"
)
_WORDS = "|".join([*map(re.escape, [*_PHASES, *_AVERAGES]), _QUALIFIERS])
_PAIR = re.compile(
    rf"(?<![\w/@.-])(?P<words>(?:(?i:{_WORDS}) ){{0,3}})(?P<name>{NAME})"
    rf"(?P<sign> {{0,20}}[:=]\s{{0,20}}|\s{{1,20}})(?:{WRAPPER}|\[(?=\S{{1,40}}\]))?"
    rf"(?P<number>(?>{NUMBER}))(?P<percent> ?%)?(?![\w/:]|[.-]\w|,\d| ?[*+] )"
)
_HEADING = re.compile(r"[\W_]{0,40}epoch[\s:#\[]{0,4}([0-9]{1,9})(?: ?(?:/|of) ?\d+)?\W*$", re.I)
# A logger's heading: dates, levels, anything in brackets, and dotted or colon-ended names.
_LOGGER = re.compile(r"\[[^\]]{0,80}\]|\([^)]{0,80}\)|\b[A-Z]{4,8}\b|\w{1,40}(?:[.:]| - )")
_WORD = re.compile(r"[A-Za-z][A-Za-z0-9]{1,40}")


def read_line(line: str, log: Log) -> str:
    if heading := _HEADING.match(line):
        log.memory["epoch"] = int(heading[1])
        return ""
    if not (may_have_position(line) or Kind.METRIC in map(kind_of, _WORD.findall(line))):
        return line
    epoch, step, total, rest = position_in(line)
    values = values_in(rest)
    counted = epoch is not None or step is not None
    if not values or is_aside(line) or not _earns(values, rest, counted=counted):
        return line
    epoch = log.memory.get("epoch") if epoch is None else epoch
    phase = held_out_phase(before_values(rest))
    for tag, number in values.items():
        if step is None:
            log.add_next(in_phase(phase, tag), float(number), epoch)
        else:
            log.add_counted(in_phase(phase, tag), float(number), step, epoch, total)
    return ""


def values_in(text: str) -> dict[str, str]:
    """Each tag with its number. In "val loss: 1 acc: 2", the word `val` goes for both."""
    values: dict[str, str] = {}
    phase, end = None, None
    for pair in _PAIR.finditer(text):
        if end is not None:
            phase = held_out_phase(text[end : pair.start()]) or phase
        end = pair.end()
        words = pair["words"].lower().split()
        name = pair["name"].lower() if words or pair["name"][1:].islower() else pair["name"]
        phase = next((_PHASES[word] for word in words if word in _PHASES), phase)
        words = [word for word in words if word not in _PHASES and word not in _AVERAGES]
        tag = in_phase(phase, "_".join([*words, name]))
        kind = kind_of(tag)
        if kind is Kind.BOOKKEEPING or len(values) == MAX_VALUES:
            continue
        if pair["sign"].strip() or kind in (Kind.METRIC, Kind.SCHEDULE):
            number = pair["number"]
            values.setdefault(tag, from_percent(number) if pair["percent"] else number)
    return values


def before_values(text: str) -> str:
    first = _PAIR.search(text)
    return text[: first.start()] if first else text


def from_percent(number: str) -> str:
    return repr(float(Decimal(number) / 100))


def _earns(values: dict[str, str], rest: str, *, counted: bool) -> bool:
    kinds = {kind_of(tag) for tag, number in values.items() if is_fraction(number)}
    configures = any(kind_of(tag) is Kind.SETTING for tag in values)
    if counted and (
        Kind.METRIC in kinds or (values.keys() & {"loss", "reward"} and not configures)
    ):
        return True
    if configures or (Kind.UNKNOWN if counted else Kind.METRIC) not in kinds:
        return False
    if not counted and ((rest.startswith(("  ", "\t")) and len(values) == 1) or rest.endswith(",")):
        return False  # a line of source code, or of a configuration that is laid out
    words = _WORD.findall(_LOGGER.sub("", _PAIR.sub("", rest)))
    return all(word.lower() in _PHASES or word in ("set", "sec") for word in words)
