"""A chunk's bytes: one byte of version, then the points.

Version 1 is zlib over the byte-transposed array of `POINT` records, in which steps and times are
differences between their 64 bits and the previous point's. Transposing puts the bytes that hardly
change side by side, which takes a point from 24 bytes to about 6, without loss.
"""

import zlib
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from experiments.readers.points import POINT, Points

VERSION = 1

_LARGE = 1000  # points


def encode(points: Points) -> bytes:
    words = np.array(points, POINT).view("<u8").reshape(-1, 3)
    words[1:, :2] = np.diff(words[:, :2], axis=0)
    return bytes([VERSION]) + zlib.compress(words.view(np.uint8).T.tobytes(), 1)


def encode_many(chunks: Sequence[Points]) -> Iterator[bytes]:
    """zlib releases the GIL, so several large chunks are worth two threads."""
    if sum(len(points) >= _LARGE for points in chunks) < 4:
        yield from map(encode, chunks)
    else:
        with ThreadPoolExecutor(2) as threads:
            yield from threads.map(encode, chunks)


def decode(data: bytes | memoryview) -> Points:
    data = bytes(data)
    if data[0] != VERSION:
        raise ValueError(f"Chunk encoding {data[0]} is from a newer release of qboard.")
    columns = np.frombuffer(zlib.decompress(data[1:]), np.uint8).reshape(POINT.itemsize, -1)
    words = columns.T.copy().view("<u8")
    for column in words.T[:2]:
        column.cumsum(out=column)
    return words.view(POINT).reshape(-1)
