"""Losses from what a script prints."""

import re
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import Any

from experiments.readers.collector import Collector, Priority, no_priority
from experiments.readers.patterns import Matcher
from experiments.readers.points import Reading
from experiments.readers.printed import bars, dicts, keras, pairs, results, torch_mnist
from experiments.readers.printed.labels import ANY_RANKS, NUMBER_LABEL, PossibleRanks
from experiments.readers.printed.logs import Log, Logs
from experiments.readers.printed.streams import Streams
from experiments.readers.text import decode

# Each takes what it understands of a line, and returns the rest for the next.
FORMATS: tuple[Callable[[str, Log], str], ...] = (
    bars.read_line,
    keras.read_line,
    torch_mnist.read_line,
    dicts.read_line,
    pairs.read_line,
)
# Formats that hold a point back while it may still be redrawn.
FLUSHES: tuple[Callable[[Log], None], ...] = (bars.flush, keras.flush)

_HYDRA_JOB = re.compile(r"\[HYDRA\]\s+#(\d{1,6}) :")
_STEP = re.compile(r"(\d{1,15})(?:\.0*)?")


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
    streams = Streams(state, ranks, collector.warn)
    logs = Logs(state, collector, now)
    matcher = Matcher(patterns, state.get("switched_off", ()), collector.warn)
    result = state.get("result")
    for rank, line in streams.lines(decoded.text, final=final, ended_normally=ended_normally):
        if "HYDRA]" in line and (job := _HYDRA_JOB.search(line)):
            _flush(logs)
            logs.start_job(f"job {job[1]}")
            continue
        stated = results.find(_without_counter(line)[0])
        result = stated or result
        if patterns and (matches := matcher.matches(line, streams.number)):
            _add_matches(matches, logs.of(rank))
        elif (
            patterns
            and streams.label
            and (matches := matcher.matches(streams.label + line, streams.number))
        ):
            _add_matches(matches, logs.of(None))
        elif formats and not stated:
            log = logs.of(rank)
            line, log.label = _without_counter(line)
            for read_line in FORMATS:
                if not (line := read_line(line, log)):
                    break
    if final:
        _flush(logs)
    own = {"encoding": decoded.encoding, "result": result, "switched_off": matcher.switched_off}
    return Reading(
        decoded.consumed,
        collector.state() | streams.state() | logs.state() | own,
        collector.points(),
        collector.warnings,
        result=None if result is None else float(result),
        counted=logs.counted(),
    )


def _flush(logs: Logs) -> None:
    for log in logs.all():
        for flush in FLUSHES:
            flush(log)


def _without_counter(line: str) -> tuple[str, int | None]:
    label = NUMBER_LABEL.match(line)
    return (line[label.end() :], int(label[1] or label[2])) if label else (line, None)


def _add_matches(matches: list[dict[str, str | None]], log: Log) -> None:
    for groups in matches:
        step = _STEP.fullmatch((groups.pop("step", None) or "").strip().replace(",", ""))
        for tag, text in groups.items():
            with suppress(ValueError):  # a group that caught no number gives no point
                if step:
                    log.add_counted(tag, float(text or ""), int(step[1]), None, None)
                else:
                    log.add_next(tag, float(text or ""))
