"""Hand-written lines of `name=value`, `name: value` or `name value`.

Settings, source code and messages look much the same, so a line must earn its points: it names a
metric beside a step or an epoch, or it holds next to nothing but its values.
"""

import re
from decimal import Decimal

from experiments.readers.printed.counters import may_have_position, position_in
from experiments.readers.printed.logs import Log, Numbering
from experiments.readers.printed.names import (
    NAME,
    NUMBER,
    WORD,
    WRAPPER,
    Kind,
    held_out_phase,
    in_phase,
    is_aside,
    is_fraction,
    is_measured,
    kind_of,
    names_a_metric,
)

_PHASES = {"training": "train", "validation": "val", "valid": "val", "testing": "test"} | {
    phase: phase for phase in ("train", "val", "test", "eval", "dev")
}
_AVERAGES = ("avg", "avg.", "average", "mean", "running", "current", "batch", "minibatch", "epoch")
_QUALIFIERS = (
    "best|final|total|learning|grad|top-?[15]|lm|policy|value|generator|discriminator|[gd]"
    r"|loss(?= \w{1,20} ?[:=])"
)
_WORDS = "|".join([*map(re.escape, [*_PHASES, *_AVERAGES]), _QUALIFIERS])
_PAIR = re.compile(
    rf"(?<![\w/@.-])(?P<words>(?:(?i:{_WORDS}) ){{0,3}})(?!is\b)(?P<name>{NAME})"
    rf"(?P<sign>(?: is)? {{0,20}}[:=]\s{{0,20}}|(?: is)?\s{{1,20}})"
    rf"(?:{WRAPPER}|\[(?=\S{{1,40}}\]))?"
    rf"(?P<number>(?>{NUMBER}))(?P<percent> ?%)?(?![\w/:]|[.-]\w|,\d| ?[*+] |(?<=\.)$)"
)
_EPOCH_HEADING = re.compile(
    r"[\W_]{0,40}(?:start(?:ing| of)? )?epoch[\s:#\[]{0,4}([0-9]{1,9})(?![\w.])", re.IGNORECASE
)
_STEP_HEADING = re.compile(
    r"[\W_]{0,40}(?:step|iter(?:ation)?)[\s:=#\[]{0,4}([0-9]{1,15})(?: ?(?:/|of) ?\d+)?\W*$", re.I
)
_PHASE_HEADING = re.compile(r"\W{0,40}[A-Za-z]{3,10}(?: [A-Za-z]{1,12})?:$")
# Indented like source code or a configuration, but worded for people: "Loss: ", "val loss: ".
_REPORT = re.compile(r"\s+(?:[A-Z][a-z][\w .]{0,40}|[a-z]{3,10} [a-z]{2,12}): ")
_SOURCE_FILE = re.compile(r"\.(?:py|cc|cpp|cu)$")
# A logger's heading: dates, levels, anything in brackets, and dotted or colon-ended names.
_LOGGER = re.compile(r"\[[^\]]{0,80}\]|\([^)]{0,80}\)|\b[A-Z]{4,8}\b|\w{1,40}(?:[.:]| - )")


def read_line(line: str, log: Log) -> str:
    if _PHASE_HEADING.match(line):
        log.memory["phase"] = held_out_phase(line)
        return ""
    if heading := _STEP_HEADING.match(line):
        log.memory["step"] = int(heading[1])
        return ""
    # These two headings last only while the lines below them give values.
    above, step_above = log.memory.pop("phase", None), log.memory.pop("step", None)
    if heading := _EPOCH_HEADING.match(line):
        log.memory["epoch"] = int(heading[1])
    if not (may_have_position(line) or log.label is not None or names_a_metric(line)):
        return line
    epoch, step, total, rest = position_in(line)
    if epoch is None and step is None:
        step_above = step_above if log.label is None else log.label
    elif epoch is None:
        epoch = log.label
    values = values_in(rest)
    counted = epoch is not None or step is not None
    if (above or "epoch" in log.memory) and _REPORT.match(rest):
        rest = rest.lstrip()
    if not values or is_aside(line) or not _earns(values, rest, counted=counted):
        return line
    if epoch is not None:
        log.memory["epoch"] = epoch
    elif step is None:
        log.memory["step"] = step_above
    phase = held_out_phase(before_values(rest))
    if "Saving dict for global step" in line:  # how a TensorFlow Estimator reports an evaluation
        phase = "eval"
    elif above and not (counted or phase):
        phase = above
        log.memory["phase"] = above if line[0].isspace() else None
    _add({in_phase(phase, tag): number for tag, number in values.items()}, step, total, log)
    return ""


def _add(values: dict[str, str], step: int | None, total: int | None, log: Log) -> None:
    epoch = log.memory.get("epoch")
    for tag, number in values.items():
        if log.numbering(tag) is Numbering.KERAS:
            continue  # a callback's echo, or what evaluate() returned
        if step is not None:
            log.add_counted(tag, float(number), step, epoch, total)
        elif log.memory.get("step") is not None:
            log.add_next(tag, float(number), log.memory["step"])
        elif epoch is not None and log.numbering(tag) is Numbering.STEPS:
            log.add_next(f"{tag}_epoch", float(number), epoch)
        else:
            log.add_next(tag, float(number), epoch)


def values_in(text: str) -> dict[str, str]:
    """Each tag with its number. In "val loss: 1 acc: 2", the word `val` goes for both."""
    values: dict[str, str] = {}
    phase, end = None, None
    for pair in _PAIR.finditer(text):
        if end is not None:
            phase = held_out_phase(text[end : pair.start()]) or phase
        end = pair.end()
        words = pair["words"].lower().split()
        name = pair["name"].rstrip(".")
        name = name.lower() if words or name[1:].islower() else name
        phase = next((_PHASES[word] for word in words if word in _PHASES), phase)
        words = [word for word in words if word not in _PHASES and word not in _AVERAGES]
        tag = in_phase(phase, "_".join([*words, name]))
        kind = kind_of(tag)
        if kind is Kind.BOOKKEEPING:
            continue
        named = pair["sign"].strip() not in ("", "is")
        if (named or kind in (Kind.METRIC, Kind.SCHEDULE)) and not _SOURCE_FILE.search(name):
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
    if not configures and any(is_measured(tag, number) for tag, number in values.items()):
        kinds.add(Kind.METRIC)
    if counted and Kind.METRIC in kinds:
        return True
    if configures or (Kind.UNKNOWN if counted else Kind.METRIC) not in kinds:
        return False
    if not counted and ((rest.startswith(("  ", "\t")) and len(values) == 1) or rest.endswith(",")):
        return False  # a line of source code, or of a configuration that is laid out
    words = WORD.findall(_LOGGER.sub("", _PAIR.sub("", rest)))
    return all(word.lower() in _PHASES or word in ("set", "sec") for word in words)
