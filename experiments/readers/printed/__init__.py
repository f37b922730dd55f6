"""Curves from what a script prints.

Text is separated by rank (ranks.py), and each line into its shape and its numbers (shapes.py).
The formats study a shape once, and give a function that reads every line of it (formats.py).
That function only files the numbers away, to be converted in bulk at the end (batches.py).
"""

import re
from collections.abc import Iterable, Mapping, Sequence
from itertools import repeat
from typing import Any

from experiments.readers.collector import Collector, Priority, no_priority
from experiments.readers.patterns import PatternMatch, PatternMatcher
from experiments.readers.points import Reading
from experiments.readers.printed import bars, results, shapes
from experiments.readers.printed.batches import StepRule, tag_row
from experiments.readers.printed.formats import LinePlan, PlanCache, flush, read_in_report
from experiments.readers.printed.labels import ANY_RANKS, PossibleRanks
from experiments.readers.printed.logs import RankLog, WholeLog
from experiments.readers.printed.ranks import RankLines, RankSplitter
from experiments.readers.text import decode

SLICE = 2**17  # characters split at once: their arrays stay in the processor's cache

_STEP = re.compile(r"(\d{1,15})(?:\.0*)?")
_AS_FLOAT = str.maketrans("dD", "ee", ",")  # Fortran's exponents, and 1,200.5
_PLANS = PlanCache()


def read(
    data: bytes,
    state: Mapping[str, Any],
    *,
    now: float,
    final: bool,
    patterns: Sequence[str] = (),
    formats: bool = True,
    priority: Priority = no_priority,
    ranks: PossibleRanks = ANY_RANKS,
    ended_normally: bool = True,
) -> Reading:
    """Without `formats`, only `patterns` and `result:` lines are read."""
    decoded = decode(data, state.get("encoding"), final=final)
    collector = Collector(state, priority)
    splitter = RankSplitter(state, ranks, collector.warn, one_by_one=bool(patterns) or not formats)
    whole = WholeLog(state, collector)
    matcher = PatternMatcher(patterns, state.get("switched_off", ()), collector.warn)
    whole.curves.reserved = matcher.example_tags()
    for log in whole.ranks.values():
        bars.load(log)
    for start in range(0, len(decoded.text) or 1, SLICE):
        is_last = final and start + SLICE >= len(decoded.text)
        text = decoded.text[start : start + SLICE]
        lines = splitter.split(text, final=is_last, ended_normally=ended_normally)
        if splitter.one_by_one:
            _read_with_patterns(lines, whole, matcher, formats=formats)
        else:
            _read_lines(lines.ranks or repeat(None), *shapes.split(lines.text), whole)
    for log in whole.ranks.values():
        if final:
            flush(log)
        bars.store(log)
    points = whole.curves.points(now)
    own = {"encoding": decoded.encoding, "switched_off": matcher.switched_off}
    after = collector.state() | splitter.state() | whole.state() | own
    whole.ranks.clear()  # they refer back to it, which would keep every line until a collection
    return Reading(
        decoded.consumed,
        after,
        points,
        collector.warnings,
        result=None if whole.result is None else float(whole.result),
        counted=whole.curves.counted(),
    )


def _read_lines(
    ranks: Iterable[int | None],
    keys: list[bytes],
    rows: list[str],
    whole: WholeLog,
    *,
    formats: bool = True,
) -> None:
    plans, logs = _PLANS, whole.ranks
    for rank, key, row in zip(ranks, keys, rows, strict=False):
        if not key or (log := logs.get(rank) or whole.of(rank)) is None:
            continue
        numbers, plan = row.split(), plans[key]
        if not isinstance(plan, LinePlan):
            plan = plan.plans.get(plan.get_digits(numbers)) or plans.learn_named(key, plan, numbers)
        shape, action = plan
        if not formats:
            action = shape.studied(results.learn)
        elif log.report and read_in_report(log, log.report, shape, numbers):
            continue
        if action:
            action(log, numbers)


def _read_with_patterns(
    lines: RankLines, whole: WholeLog, matcher: PatternMatcher, *, formats: bool
) -> None:
    """A line that a regular expression matches gives no other points. An example only adds."""
    keys, rows = shapes.split(lines.text)
    each = zip(lines.ranks, lines.text.split("\n"), lines.numbers, lines.labels, strict=False)
    for (rank, text, number, label), key, row in zip(each, keys, rows, strict=False):
        line = text.rstrip()
        matches = [(rank, match) for match in matcher.matches(line, number)] if line else []
        if not matches and label:  # a pattern may claim what was taken for a launcher's label
            labelled = matcher.matches(label + line, number)
            matches = [(rank if match.is_from_example else None, match) for match in labelled]
        for owner, match in matches:
            if log := whole.of(owner):
                _add_match(match, log)
        is_free = all(match.is_from_example for _, match in matches)
        _read_lines([rank], [key], [row], whole, formats=formats and is_free)


def _add_match(match: PatternMatch, log: RankLog) -> None:
    groups = match.groups
    step = _STEP.fullmatch((groups.pop("step", None) or "").strip().replace(",", ""))
    if match.is_from_example:
        groups = {tag: text and text.translate(_AS_FLOAT) for tag, text in groups.items()}
    values = {tag: text for tag, text in groups.items() if text and _is_number(text)}
    row = tag_row(tuple(values), is_from_pattern=True)
    if step:
        log.add(row, list(values.values()), StepRule.RUN_ON, step[1])
    else:
        log.add(row, list(values.values()), StepRule.NEXT)


def _is_number(text: str) -> bool:
    try:
        float(text)
    except ValueError:
        return False
    return True
