"""Feeds a reader as the engine does: a piece at a time, its state going through JSON."""

import json
from dataclasses import dataclass, field

from hypothesis import settings
from hypothesis import strategies as st

NOW = 1_700_000_000.0

seeded = settings(max_examples=60, derandomize=True, deadline=None, database=None)
cuts = st.lists(st.floats(0, 1), max_size=8)


@dataclass
class Polled:
    points: dict = field(default_factory=dict)  # values as text, so that NaN equals NaN
    records: bytes = b""
    result: str | None = None
    warnings: list = field(default_factory=list, compare=False)
    state: dict = field(default_factory=dict, compare=False)

    def curves(self):
        """{tag: [(step, value)]}, or by (tag, node or rank) where there is one."""
        return {
            _name(key): [(step, _value(value)) for step, _, value in rows]
            for key, rows in self.points.items()
        }


def _name(key):
    source = key.rank if key.node is None else key.node
    return key.tag if source is None else (key.tag, source)


def _value(text):
    return text if text in ("nan", "inf", "-inf") else float(text)


def poll(read, data, fractions=(), *, every=None, final=True, **options):
    data = data.encode() if isinstance(data, str) else data
    ends = range(0, len(data), every) if every else sorted(int(f * len(data)) for f in fractions)
    polled, offset = Polled(), 0
    for end, last in [*((end, False) for end in ends), (len(data), final)]:
        reading = read(data[offset:end], polled.state, now=NOW, final=last, **options)
        assert 0 <= reading.consumed <= end - offset
        offset += reading.consumed
        stored = json.dumps(reading.state, allow_nan=False, ensure_ascii=False).encode()
        assert b"\\u0000" not in stored.replace(b"\\\\", b"")
        polled.state = json.loads(stored)
        for key, points in reading.points.items():
            rows = [(step, time, repr(value)) for step, time, value in points.tolist()]
            polled.points.setdefault(key, []).extend(rows)
        polled.records += reading.records
        polled.warnings += reading.warnings
        polled.result = None if reading.result is None else repr(reading.result)
    assert offset == len(data) or not final
    return polled
