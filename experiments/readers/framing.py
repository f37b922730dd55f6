"""The records of an event file: length, its checksum, payload, its checksum."""

import struct
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np
from google_crc32c import value as crc32c
from numpy.typing import NDArray

MAX_RECORD_BYTES = 6 * 2**20

Offsets = NDArray[np.int64]

_HEADER = 12
_FOOTER = 4
_SHORT = 256
_MASK = 0xA282EAD8
_CRC_OF_ZERO = crc32c(bytes(8))
# A CRC is linear, so that of a length is the XOR of one entry for each of its four low bytes.
_CRC_OF_BYTE = np.array(
    [
        [crc32c(struct.pack("<Q", byte << shift)) ^ _CRC_OF_ZERO for byte in range(256)]
        for shift in (0, 8, 16, 24)
    ],
    np.uint32,
)


class Frames(NamedTuple):
    """Where the payloads with good checksums are."""

    starts: Offsets
    ends: Offsets
    consumed: int
    state: dict[str, int]


def frame(payload: bytes) -> bytes:
    length = struct.pack("<Q", len(payload))
    return length + _checksum(length) + payload + _checksum(payload)


def at_every_byte(data: bytes | memoryview, dtype: str) -> NDArray[Any]:
    """A view whose item i is the number that starts at byte i."""
    count = max(len(data) - np.dtype(dtype).itemsize + 1, 0)
    return np.ndarray((count,), dtype, data, strides=(1,))


def scan(
    data: bytes, state: Mapping[str, Any], warn: Callable[[str, str], None], *, final: bool
) -> Frames:
    offset, size = state.get("offset", 0), len(data)
    position = state.get("skip", 0)
    suspect = state.get("suspect", 0)  # where the last record with a bad payload claimed to end

    def corrupt(at: int) -> None:
        warn("corrupt", f"The record at byte {offset + at} is cut or corrupt, and is skipped.")

    starts, ends, checksums = _headers(data)
    usual = _usual(data, starts, ends, checksums)
    unusual = np.flatnonzero(~usual)
    good = np.zeros(len(starts), bool)
    while (index := int(starts.searchsorted(position))) < len(starts):
        start, end, checksum = int(starts[index]), int(ends[index]), int(checksums[index])
        if start != position:
            corrupt(position)
            position = start
        if usual[index]:  # the last record never is
            stop = unusual[unusual.searchsorted(index)]
            good[index:stop] = True
            position = int(starts[stop])
        elif end - start > MAX_RECORD_BYTES:
            limit = MAX_RECORD_BYTES // 2**20
            warn(
                "large", f"The record at byte {offset + start} is over {limit} MB, and is skipped."
            )
            position = end
        elif end <= size and crc32c(data[start + _HEADER : end - _FOOTER]) == checksum:
            good[index] = True
            position = end
        elif end > size and not final:
            break
        else:
            corrupt(start)
            # A writer that died in mid-record may have been followed by another, so look inside
            # the record; but not inside one within it, which would take quadratic time.
            position, suspect = (end, suspect) if start < suspect else (start + 1, end)
    else:
        undecided = size if final else size - _HEADER + 1  # a header may yet start here
        if position < undecided:
            corrupt(position)
            position = undecided
    consumed = min(position, size)
    after = {
        "offset": offset + consumed,
        "skip": position - consumed,
        "suspect": max(suspect - consumed, 0),
    }
    return Frames(starts[good] + _HEADER, ends[good] - _FOOTER, consumed, after)


def _headers(data: bytes) -> tuple[Offsets, Offsets, NDArray[np.uint32]]:
    """Every place that holds a length and its checksum: start, end and the payload's CRC."""
    words, octets = at_every_byte(data, "<u4"), np.frombuffer(data, np.uint8)
    zero = octets == 0
    zero = zero[:-1] & zero[1:]
    zero = zero[:-2] & zero[2:]  # as `words == 0`, which is slow on unaligned words
    starts = np.flatnonzero(zero[4:-4] & ~zero[8:])
    headers = at_every_byte(data, f"V{_HEADER}")[starts]
    crcs = np.full(len(starts), _CRC_OF_ZERO, np.uint32)
    for byte, table in enumerate(_CRC_OF_BYTE):
        crcs ^= table.take(headers.view(np.uint8)[byte::_HEADER])
    starts = starts.compress(crcs == _unmask(headers.view("<u4")[2::3]))
    ends = starts + words[starts] + (_HEADER + _FOOTER)
    return starts, ends, _unmask(words[np.minimum(ends, len(data)) - _FOOTER])


def _usual(
    data: bytes, starts: Offsets, ends: Offsets, checksums: NDArray[np.uint32]
) -> NDArray[np.bool_]:
    """Which records are short, end where the next begins and have the right checksum."""
    sizes = ends - starts - (_HEADER + _FOOTER)
    sizes[(ends != np.r_[starts[1:], -1]) | (sizes > _SHORT)] = 0
    usual = np.zeros(len(starts), bool)
    for size in (np.flatnonzero(np.bincount(sizes)[1:]) + 1).tolist():
        group = np.flatnonzero(sizes == size)
        payloads = at_every_byte(data, f"V{size}")[starts[group] + _HEADER]
        usual[group] = _are_intact(payloads, checksums[group])
    return usual


def _are_intact(payloads: NDArray[np.void], checksums: NDArray[np.uint32]) -> NDArray[np.bool_]:
    """One CRC checks all payloads of a size, as surely as each one's own would.

    A payload followed by its own CRC leaves the same remainder whatever it holds. So a row of
    such pairs has the CRC of a row of blank ones, unless one is corrupt.
    """
    pairs = np.empty(len(payloads), [("payload", payloads.dtype), ("crc", "<u4")])
    pairs["payload"], pairs["crc"] = payloads, checksums
    blank = bytes(payloads.itemsize)
    if crc32c(pairs.tobytes()) == crc32c((blank + struct.pack("<I", crc32c(blank))) * len(pairs)):
        return np.ones(len(pairs), bool)
    return np.equal(np.fromiter(map(crc32c, payloads.tolist()), np.uint32, len(pairs)), checksums)


def _checksum(data: bytes) -> bytes:
    crc = crc32c(data)
    return struct.pack("<I", ((crc >> 15 | crc << 17) + _MASK) & 0xFFFFFFFF)


def _unmask(masked: NDArray[np.uint32]) -> NDArray[np.uint32]:
    rotated = masked - np.uint32(_MASK)
    return (rotated << 15 | rotated >> 17).astype(np.uint32)
