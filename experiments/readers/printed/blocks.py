"""Reports of one value a line, in a box (Stable-Baselines3) or indented (RLlib).

A configuration is laid out in the same ways, and the step may come last. So a block is judged
as a whole, when it ends.
"""

import re
from typing import Any, NamedTuple

from experiments.readers.points import MAX_TAGS
from experiments.readers.printed.batches import StepRule, from_percent
from experiments.readers.printed.counters import counters_in
from experiments.readers.printed.logs import Action, RankLog
from experiments.readers.printed.names import (
    GROUPED_NUMBER,
    NAME,
    WORD,
    NameRole,
    held_out_phase,
    in_phase,
    is_filler,
    is_measured,
    quotes_values,
    repeats_the_best,
    role_of,
)
from experiments.readers.printed.shapes import (
    MISSING,
    Getter,
    LineShape,
    Numbers,
    as_printed,
    getter,
)

FORMAT = "block"
MAX_DEPTH = 8

_BORDER = "[|\u2502\u2503]"
_KEY = rf"(?P<key>{NAME}(?: [A-Za-z]\w*){{0,3}})"
_BOXED = re.compile(
    rf"\s*{_BORDER} ?(?P<indent> *){_KEY}(?: *{_BORDER} *|(?: *:)? +)(?P<value>[^\s|]*) *{_BORDER}$"
)
_INDENTED = re.compile(rf"(?P<indent>\s+)(?:[-*] )?{_KEY}(?: *[:=]\s*| {{2,}}(?=\d))(?P<value>.*)$")
_VALUE = re.compile(rf"({GROUPED_NUMBER})(%)?")
_TITLE = re.compile(r"(?i)\b(?:results?|metrics|stats|statistics|summary|scores)\b")
_ALIGNED_EPOCH = re.compile(r"\s+epoch {2,}: \d+$")  # a configuration is seldom aligned
_TRIAL = re.compile(r"Result for (\S+):$|\u2502 Trial (\S+) result +\u2502$")
_LIGHTNING_TITLE = re.compile(r"\s+(?:Test|Validate) metric +DataLoader \d+$")
# In order of preference.
_STEPS = (
    *("total_timesteps", "timesteps_total", "totalenvinteracts", "num_env_steps_sampled_lifetime"),
    *("global_step", "training_iteration", "step", "iteration", "iter"),
)


class _Entry(NamedTuple):
    is_boxed: bool
    indent: int
    key: str
    role: NameRole
    is_group: bool  # it has no value, and heads the entries below it
    get: Getter | None  # its number
    is_percent: bool
    is_measured: bool
    counter: str | None  # its name, if it is a step or the epoch


def learn_title(shape: LineShape) -> Action | None:
    """Opens a block for the indented lines that may follow."""
    line = shape.body
    if _ALIGNED_EPOCH.match(line):
        return _learn_first_entry(shape)
    if len(line) > 200 or quotes_values(line):
        return None
    if line[0].isspace() and not _LIGHTNING_TITLE.match(line):
        return None
    counters = counters_in(line)
    is_heading = line.endswith(":") or not line[-1].isalnum() or line[-1].isdigit()
    is_heading = is_heading or all(map(is_filler, WORD.findall(line)))
    is_titled = bool(counters.epoch or counters.step or _TITLE.search(line))
    phase = held_out_phase(line)
    is_titled = is_titled or bool(phase and line.lstrip("*=-# ")[:1].isupper())
    trial, is_repeated = _TRIAL.search(line), repeats_the_best(line)
    if not is_heading or not is_titled:
        return None

    def read(log: RankLog, numbers: Numbers) -> None:
        log.report = _new_block(is_boxed=bool(trial and trial[2]), phase=phase)
        log.report["is_repeated"] = is_repeated
        log.report["step"] = log.memory.get("heading", {}).get("step")
        if trial:  # Ray Tune prints all its trials' results. The first keeps the plain names.
            name = as_printed(trial[1] or trial[2], numbers)
            log.report["node"] = None if log.memory.setdefault("trial", name) == name else name

    return read


def learn_box(shape: LineShape) -> Action | None:
    if _TRIAL.search(shape.body):
        return None
    return _learn_first_entry(shape) if _BOXED.match(shape.body) else None


def _learn_first_entry(shape: LineShape) -> Action | None:
    if not (entry := shape.studied(_entry)):
        return None

    def read(log: RankLog, numbers: Numbers) -> None:
        log.report = _new_block(is_boxed=entry.is_boxed, phase=None)
        _add(log.report, entry, numbers)

    return read


def read_next(log: RankLog, report: dict[str, Any], shape: LineShape, numbers: Numbers) -> bool:
    entry = shape.studied(_entry)
    if entry and entry.is_boxed == report["is_boxed"]:
        if not entry.is_boxed and shape.is_read_alone:
            return False
        if entry.key == "epoch" and "epoch" in report["counters"] and not report["groups"]:
            close(log, report)  # the next block follows with no title
            return False
        _add(report, entry, numbers)
        return entry.is_boxed or not entry.is_group  # which may name a phase as well
    if not report["has_entries"] and shape.studied(_is_rule):
        return False
    if report["is_boxed"] or not shape.body[:1].isspace():
        close(log, report)
    return False


def close(log: RankLog, report: dict[str, Any]) -> None:
    log.report = None
    if not report["has_metric"] or report.get("is_repeated"):
        return
    counters = report["counters"]
    step = counters.get(next(filter(counters.__contains__, _STEPS), None))
    if report["has_setting"] and step is None:
        return
    values, node = report["values"], report.get("node")
    if report["is_boxed"] and step is None:
        phase = log.memory.pop("heading", {}).get("phase")
        values = [[in_phase(phase, tag), number] for tag, number in values]
    epoch = counters.get("epoch", log.memory.get("epoch", MISSING))
    if step is not None:
        log.add_stored(values, StepRule.RUN_ON, step, counters.get("epoch", MISSING), node=node)
    elif report.get("step"):
        log.add_stored(values, StepRule.NEXT, report["step"], node=node)
    else:
        log.add_stored(values, StepRule.SUMMARY, epoch, node=node)


def _is_rule(shape: LineShape) -> bool:
    return not re.search(r"\w", shape.body)


def _new_block(*, is_boxed: bool, phase: str | None) -> dict[str, Any]:
    return {
        "format": FORMAT,
        "is_boxed": is_boxed,
        "phase": phase,
        "groups": [],  # of indent and name
        "counters": {},
        "values": [],
        "has_entries": False,
        "has_metric": False,
        "has_setting": False,
    }


def _add(block: dict[str, Any], entry: _Entry, numbers: Numbers) -> None:
    groups, block["has_entries"] = block["groups"], True
    while groups and groups[-1][0] >= entry.indent:
        groups.pop()
    if entry.is_group and len(groups) < MAX_DEPTH:
        groups.append([entry.indent, f"{groups[-1][1] if groups else ''}{entry.key.rstrip('/')}/"])
    if entry.get is None:
        return
    (number,) = entry.get(numbers)
    if entry.counter:
        if number[-1].isdigit():
            block["counters"].setdefault(entry.counter, number)
        return
    tag = groups[-1][1] + entry.key if groups else entry.key
    block["has_setting"] |= entry.role is NameRole.SETTING
    block["has_metric"] |= entry.is_measured
    # An indented report may hold hundreds of timings and sizes, so only metrics are taken from it.
    is_wanted = entry.is_measured or (
        entry.is_boxed and role_of(tag) not in (NameRole.BOOKKEEPING, NameRole.SETTING)
    )
    if is_wanted and len(block["values"]) < MAX_TAGS:
        number = repr(from_percent(number)) if entry.is_percent else number
        block["values"].append([in_phase(block["phase"], tag), number])


def _entry(shape: LineShape) -> _Entry | None:
    boxed = _BOXED.match(shape.body)
    if not (match := boxed or _INDENTED.match(shape.body)):
        return None
    key = match["key"].replace(" ", "_")
    key = key.lower() if key[1:].islower() or " " in match["key"] else key
    value = _VALUE.fullmatch(match["value"] or "")
    name = key.rpartition("/")[2].lower()
    return _Entry(
        bool(boxed),
        len(match["indent"]),
        key,
        role_of(key),
        not match["value"],
        getter(value[1]) if value else None,
        bool(value and value[2]),
        bool(value and is_measured(key, value[1])),
        name if name in (*_STEPS, "epoch") else None,
    )
