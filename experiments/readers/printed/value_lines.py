"""Hand-written lines of names and values.

Settings, source code and messages look much the same, so a line is read only if it names a metric
beside a step or an epoch, or holds next to nothing but its values.
"""

import re
from typing import Any, NamedTuple

from experiments.readers.printed import bars, evaluations, nearby_bar, pairs
from experiments.readers.printed.batches import StepRule, TagRow, tag_row
from experiments.readers.printed.counters import counters_in, may_have_position
from experiments.readers.printed.logger_prefix import phase_in
from experiments.readers.printed.logs import Action, RankLog
from experiments.readers.printed.names import (
    NAME,
    NUMBER,
    WORD,
    NameRole,
    held_out_phase,
    is_filler,
    is_fraction,
    is_measured,
    is_worth_a_curve,
    names_a_metric,
    quotes_values,
    repeats_the_best,
    role_of,
)
from experiments.readers.printed.shapes import MISSING, Getter, LineShape, Numbers, getter

MAX_LISTED = 50

# Indented like source code or a configuration, but worded for people: "Loss: ", "val loss: ".
_FOR_PEOPLE = re.compile(r"\s+(?:[A-Z][a-z][\w ./@-]{0,60}|[a-z]{3,10} [a-z]{2,12}):\s")
# Anything in brackets, capitals, and dotted or colon-ended names, which say who is printing.
_SPEAKER = re.compile(r"\[[^\]]{0,80}\]|\([^)]{0,80}\)|\b[A-Z]{4,8}\b|\w{1,40}(?:[.:]| - )")
_WITH_UNIT = re.compile(
    r"(?:[\w/]{1,40}[:=] ?|(?<![\w.]))[\d.:]+ ?(?:[mun]?s|[mhd]|sec|[KMG]i?B)\b"
)
_SOURCE = re.compile(
    r"(?i)(?<![\w-])(?<!per )(client|site|fold)[ _:=#-]{0,2}(\d+)(?![\w.])(?:/\d+)?"
)
_WARNING = re.compile(r"\bWARN(?:ING)?\b")
_VALIDATION_BATCH = re.compile(r"Iter\((?:val|test)\)")  # MMEngine counts its batches so
_SUMMARY = re.compile(r"\s*(?:\* |Averaged stats:)")
_REPEATS_A_VALUE = re.compile(r"(?i)\b(?:sav(?:ing|ed)(?! dict)|early stop\w*|new best)\b")
_LIGHTNING_CHECKPOINT = re.compile(rf"Epoch \d+, global step (\d+): '({NAME})' reached ({NUMBER}) ")


class _Columns(NamedTuple):
    row: TagRow
    get: Getter


def learn(shape: LineShape) -> Action | None:
    line = shape.body
    if not (shape.label or may_have_position(line) or names_a_metric(line)):
        return None
    if checkpoint := _LIGHTNING_CHECKPOINT.match(line):
        return _learn_checkpoint(checkpoint)
    # Python's logging shows only warnings unless it is set up, so some scripts report in them.
    plain, warnings = _WARNING.subn("", shape.prefix + line)
    if quotes_values(plain):
        return None
    learnt = ValueLine(shape)
    if not learnt.gives_values or (warnings and not learnt.is_bare_report):
        return None
    return learnt.read_step if learnt.has_step and not learnt.is_evaluation_batch else learnt.read


class ValueLine:
    def __init__(self, shape: LineShape) -> None:
        source = _SOURCE.search(shape.body)
        self._source, self._get_source = source and source[1].lower(), getter(source and source[2])
        epoch, step, total, self._rest = counters_in(_SOURCE.sub("|", shape.body, count=1))
        self._repeats_the_best = repeats_the_best(shape.body)
        self._is_at_last_step = bool(_VALIDATION_BATCH.match(shape.body))
        if self._is_at_last_step:
            step = total = None
        self._phase = phase_in(shape.prefix)
        if "Saving dict for global step" in shape.body:  # a TensorFlow Estimator's evaluation
            self._phase = "eval"
        found = pairs.values_in(self._rest, self._phase)
        self._phase = found.phase or self._phase
        counted = bool(epoch or step)
        self.gives_values = _is_a_report(found, self._rest.lstrip(), counted=counted)
        self.is_bare_report = counted and _has_no_other_words(found)
        self._is_indented = shape.body[:1].isspace()
        self._needs_heading = not _is_a_report(found, self._rest, counted=counted)
        if self._needs_heading and not _FOR_PEOPLE.match(self._rest):
            self.gives_values = False
        self._is_summary = not counted and bool(_SUMMARY.match(self._rest))
        has_means = any(value.mean for value in found.by_tag.values())
        self.is_evaluation_batch = bool(self._phase and total and has_means)
        self._takes_means = self.is_evaluation_batch or "Averaged stats:" in self._rest
        self.has_step, self._has_epoch = bool(step), bool(epoch or (step and shape.label))
        self._has_label = bool(shape.label) and not counted
        self._get_counters = getter(
            step or (None if epoch else shape.label), epoch or (step and shape.label), total
        )
        self._own = self._columns_of(found)
        self._names_a_set = any(held_out_phase(tag.replace("_", " ")) for tag in found.by_tag)
        self._under_phases: dict[str, _Columns] = {}

    def read_step(self, log: RankLog, numbers: Numbers) -> None:
        """Most lines of most logs come this way."""
        memory = log.memory
        if "heading" in memory and memory.pop("heading").get("is_repeated"):
            return
        if "evaluation" in memory:
            evaluations.release(log)
        step, epoch, total = self._get_counters(numbers)
        if self._has_epoch:
            memory["epoch"] = epoch
        else:
            epoch = memory.get("epoch", MISSING)
        row, get = self._own
        memory["step"] = step
        if self._source:
            row = self._of_source(row, numbers)
        log.add(row, get(numbers), StepRule.RUN_ON, step, epoch, total)

    def read(self, log: RankLog, numbers: Numbers) -> None:
        memory = log.memory
        heading = memory.pop("heading", None) or {}
        if heading.get("is_repeated"):
            if self._is_indented:
                memory["heading"] = heading
            return
        if self._is_at_last_step:
            heading = {"step": memory.get("step")}
        if self._needs_heading and not (
            heading.get("phase") or heading.get("step") or "epoch" in memory
        ):
            return
        step, epoch, total = self._get_counters(numbers)
        if self._has_epoch and not self._repeats_the_best:
            memory["epoch"], heading = epoch, {}
        if self.is_evaluation_batch:
            values = self._own.row.stored(self._own.get(numbers))
            evaluations.hold(log, self._phase or "", values, step, total)
            return
        if phase := evaluations.open_phase(log):
            if self._is_summary:
                row, get = self._under(phase)
                evaluations.summarise(log, row.stored(get(numbers)))
                return
            evaluations.release(log)
        self._add(log, numbers, heading, step if self._has_label else heading.get("step"))

    def _add(
        self, log: RankLog, numbers: Numbers, heading: dict[str, Any], step: str | None
    ) -> None:
        row, get = self._own
        if heading:
            phase, seen = heading.get("phase"), heading.get("seen", [])
            is_inside = self._is_indented or heading.get("step")
            # Without indentation, a heading goes for one line, or for a list of one value a line.
            is_listed = len(row.tags) == 1 and row.tags[0] not in seen and len(seen) < MAX_LISTED
            if self._phase or (not is_inside and (self._names_a_set or (seen and not is_listed))):
                phase = None
            log.memory["heading"] = {
                "step": heading.get("step"),
                "phase": phase if is_inside or is_listed else None,
                "seen": [*seen, *row.tags] if is_listed else seen,
            }
            row, get = self._under(phase) if phase else self._own
        if self._source:
            row = self._of_source(row, numbers)
        if step:
            log.add(row, get(numbers), StepRule.NEXT, step)
        elif "epoch" in log.memory:
            log.add(row, get(numbers), StepRule.SUMMARY, log.memory["epoch"])
        elif heading.get("bar") and "keras" not in log.memory:
            nearby_bar.hold_values(log, row.stored(get(numbers)))
        else:
            log.add(row, get(numbers), StepRule.NEXT)

    def _of_source(self, row: TagRow, numbers: Numbers) -> TagRow:
        """Each client or fold has curves of its own, as a federated node has."""
        node = f"{self._source} {self._get_source(numbers)[0]}"
        return tag_row(row.tags, row.percents, node=node)

    def _under(self, phase: str) -> _Columns:
        if phase not in self._under_phases:
            self._under_phases[phase] = self._columns_of(pairs.values_in(self._rest, phase))
        return self._under_phases[phase]

    def _columns_of(self, found: pairs.NamedValues) -> _Columns:
        values = {tag: v for tag, v in found.by_tag.items() if is_worth_a_curve(tag, v.number)}
        if self._repeats_the_best:
            values = {tag: value for tag, value in values.items() if "best" in tag.lower()}
        if self.is_evaluation_batch:
            values = {tag: value for tag, value in values.items() if value.mean}
        percents = frozenset(tag for tag, value in values.items() if value.is_percent)
        numbers = ((self._takes_means and v.mean) or v.number for v in values.values())
        return _Columns(tag_row(tuple(values), percents, may_echo_keras=True), getter(*numbers))


def _learn_checkpoint(checkpoint: re.Match[str]) -> Action:
    """Lightning's bar has every epoch's value, where this line comes only with a better one."""
    row, get = tag_row((checkpoint[2],)), getter(checkpoint[1], checkpoint[3])

    def read(log: RankLog, numbers: Numbers) -> None:
        if not bars.shows(log, checkpoint[2]):
            step, number = get(numbers)
            log.add(row, (number,), StepRule.RUN_ON, step)

    return read


def _is_a_report(found: pairs.NamedValues, rest: str, *, counted: bool) -> bool:
    values = {tag: value.number for tag, value in found.by_tag.items()}
    roles = {role_of(tag) for tag, number in values.items() if is_fraction(number)}
    configures = any(role_of(tag) is NameRole.SETTING for tag in values)
    if not configures and any(is_measured(tag, number) for tag, number in values.items()):
        roles.add(NameRole.METRIC)
    if _REPEATS_A_VALUE.search(found.lead):
        return False
    if counted and NameRole.METRIC in roles:
        return True
    if configures or (NameRole.UNKNOWN if counted else NameRole.METRIC) not in roles:
        return False
    if not counted and ((rest.startswith(("  ", "\t")) and len(values) == 1) or rest.endswith(",")):
        return False  # a line of source code, or of a configuration that is laid out
    return _has_no_other_words(found)


def _has_no_other_words(found: pairs.NamedValues) -> bool:
    words = WORD.findall(_SPEAKER.sub("", _WITH_UNIT.sub("", found.other_text)))
    return all(is_filler(word) for word in words)
