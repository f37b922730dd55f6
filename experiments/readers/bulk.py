"""Decoding the usual scalar event with numpy, many at a time.

Nearly every event is a time, a step and a summary of one float32. The events of one tag have the
same summary but for those four bytes, so protobuf is asked once for each such template.
"""

import hashlib
import struct
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from experiments.readers.framing import Offsets, at_every_byte
from experiments.readers.points import POINT, Points
from experiments.readers.summaries import SCALARS, number_of, parse_event, plugin_of

# The bytes that open these fields on the wire.
_TIME, _STEP, _SUMMARY, _SIMPLE_VALUE, _TENSOR = 0x09, 0x10, 0x2A, 0x15, 0x42
_TAG = 6  # in a summary, after the key and length of itself, of its value and of the tag
_PADDING = bytes(1024)  # lets a look past a record's end be made first and ruled out afterwards
_FEWEST = 3  # events of one template for which asking protobuf twice pays
# Arbitrary odd numbers, one for each word of the longest summary.
_WEIGHTS = np.frombuffer(hashlib.shake_128().digest(17 * 8), np.uint64) | np.uint64(1)


class Scalars(NamedTuple):
    records: Offsets  # which records these are
    tags: Offsets  # indices into `names`
    names: list[str]
    points: Points


def decode(data: bytes, starts: Offsets, ends: Offsets) -> Scalars:
    """Decode those payloads that have the usual shape. The rest are left for protobuf."""
    data += _PADDING
    octets = np.frombuffer(data, np.uint8)
    steps, summaries = _steps(octets, starts + 9)
    lengths = ends - summaries
    after_tag = summaries + _TAG + octets[summaries + _TAG - 1]
    is_tensor = octets[after_tag] == _TENSOR
    values = np.where(is_tensor, after_tag + octets[after_tag + 1] - 2, after_tag + 1)
    usual = (
        (octets[starts] == _TIME)
        & (octets[summaries] == _SUMMARY)
        & (octets[summaries + 1] == lengths - 2)
        & (lengths < 130)
        & (is_tensor | (octets[after_tag] == _SIMPLE_VALUE))
        & (values + 4 <= ends)
    )
    names: list[str] = []
    tags = np.full(len(starts), -1)
    for length in np.flatnonzero(np.bincount(lengths[usual])).tolist():
        group = np.flatnonzero(usual & (lengths == length))
        holes = values[group] - summaries[group]
        tags[group] = _tags(_templates(data, summaries[group], length, holes), length, holes, names)
    records = np.flatnonzero(tags >= 0)
    points = np.empty(len(records), POINT)
    points["step"] = steps[records]
    points["time"] = at_every_byte(data, "<f8")[starts[records] + 1]
    with np.errstate(invalid="ignore"):  # widening a signalling NaN
        points["value"] = at_every_byte(data, "<f4")[values[records]]
    return Scalars(records, tags[records], names, points)


def _steps(octets: NDArray[np.uint8], fields: Offsets) -> tuple[Offsets, Offsets]:
    """Each step and the place after it. Step 0 is not written; a negative one is left over."""
    steps = np.zeros(len(fields), np.int64)
    more = octets[fields] == _STEP
    places = fields + more
    for shift in range(0, 63, 7):
        if not more.any():
            break
        byte = octets[places]
        steps |= ((byte & 0x7F) * more).astype(np.int64) << shift
        places += more
        more &= byte > 0x7F
    return steps, np.where(more, fields, places)


def _templates(data: bytes, starts: Offsets, length: int, holes: Offsets) -> NDArray[np.uint64]:
    """Summaries of one length as rows of words, with zeros for their values and after their end."""
    width = -(-length // 8) * 8
    octets = at_every_byte(data, f"V{width}")[starts].view(np.uint8)
    at_every_byte(octets.data, "<u4")[np.arange(0, len(octets), width) + holes] = 0
    words = octets.view("<u8").reshape(len(starts), -1)
    words[:, -1] &= np.uint64(2**64 - 1 >> 8 * (width - length))
    return words


def _tags(templates: NDArray[np.uint64], length: int, holes: Offsets, names: list[str]) -> Offsets:
    """The index of each template's tag in `names`, or -1."""
    hashes, kinds = np.unique(templates @ _WEIGHTS[: templates.shape[1]], return_inverse=True)
    examples = np.empty(len(hashes), np.int64)
    examples[kinds] = np.arange(len(kinds))
    tags = np.full(len(hashes), -1)
    for kind in np.flatnonzero(np.bincount(kinds) >= _FEWEST).tolist():
        row = examples[kind]
        if (name := _scalar_tag(templates[row].tobytes()[:length], int(holes[row]))) is not None:
            tags[kind] = len(names)
            names.append(name)
    found = tags[kinds]
    unlike = np.flatnonzero(templates != templates.take(examples[kinds], axis=0))
    found[unlike // templates.shape[1]] = -1  # it shares only its hash with its example
    return found


def _scalar_tag(template: bytes, hole: int) -> str | None:
    """The template's tag, if protobuf reads whatever fills the hole as its only scalar."""
    for probe in (1.2345678806304932, -8765.4326171875):
        event = parse_event(template[:hole] + struct.pack("<f", probe) + template[hole + 4 :])
        if event is None or len(event.summary.value) != 1:
            return None
        value = event.summary.value[0]
        if plugin_of(value) != SCALARS or number_of(value) != probe:
            return None
    return str(value.tag)
