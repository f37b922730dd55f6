"""Losses from what a script prints."""

import re
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import Any

from experiments.readers.collector import Collector
from experiments.readers.patterns import Matcher
from experiments.readers.points import Reading
from experiments.readers.printed import bars, dicts, keras, pairs, results, torch_mnist
from experiments.readers.printed.logs import Log, Logs
from experiments.readers.printed.streams import Streams
from experiments.readers.text import decode

MAX_FORMAT_LINE = 4000  # no format of ours prints a longer line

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

_STEP = re.compile(r"(\d{1,15})(?:\.0*)?")


def read(
    data: bytes,
    state: Mapping[str, Any],
    *,
    now: float,
    final: bool,
    patterns: Sequence[str] = (),
    formats: bool = True,
) -> Reading:
    """Without `formats`, only `patterns` and `result:` lines are read."""
    decoded = decode(data, state.get("encoding"), final=final)
    collector = Collector(state)
    streams = Streams(state, collector.warn)
    logs = Logs(state, collector, now)
    matcher = Matcher(patterns, state.get("switched_off", ()), collector.warn)
    result = state.get("result")
    for rank, line in streams.lines(decoded.text, final=final):
        stated = results.find(line)
        result = stated or result
        if patterns and (matches := matcher.matches(line, streams.number)):
            _add_matches(matches, logs.of(rank))
        elif (
            patterns
            and streams.label
            and (matches := matcher.matches(streams.label + line, streams.number))
        ):
            _add_matches(matches, logs.of(None))
        elif formats and not stated and len(line) <= MAX_FORMAT_LINE:
            log = logs.of(rank)
            for read_line in FORMATS:
                if not (line := read_line(line, log)):
                    break
    if final:
        for log in logs.all():
            for flush in FLUSHES:
                flush(log)
    own = {"encoding": decoded.encoding, "result": result, "switched_off": matcher.switched_off}
    return Reading(
        decoded.consumed,
        collector.state() | streams.state() | logs.state() | own,
        collector.points(),
        collector.warnings,
        result=None if result is None else float(result),
        counted=logs.counted(),
    )


def _add_matches(matches: list[dict[str, str | None]], log: Log) -> None:
    for groups in matches:
        step = _STEP.fullmatch((groups.pop("step", None) or "").strip().replace(",", ""))
        for tag, text in groups.items():
            with suppress(ValueError):  # a group that caught no number gives no point
                if step:
                    log.add(tag, float(text or ""), int(step[1]))
                else:
                    log.add_next(tag, float(text or ""))
