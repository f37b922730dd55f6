"""A chunk's bytes: one byte of version, then the points.

Version 1 is zlib over the byte-transposed array of `POINT` records. Transposing puts the slowly
changing high bytes side by side, which takes a point from 24 bytes to about 6, without loss.
"""

import zlib

import numpy as np

from experiments.metrics.points import POINT, Points

VERSION = 1


def encode(points: Points) -> bytes:
    rows = np.ascontiguousarray(points, POINT).view(np.uint8).reshape(-1, POINT.itemsize)
    return bytes([VERSION]) + zlib.compress(rows.T.tobytes(), 1)


def decode(data: bytes | memoryview) -> Points:
    data = bytes(data)
    if data[0] != VERSION:
        raise ValueError(f"Chunk encoding {data[0]} is from a newer release of qboard.")
    columns = np.frombuffer(zlib.decompress(data[1:]), np.uint8).reshape(POINT.itemsize, -1)
    return np.ascontiguousarray(columns.T).view(POINT).reshape(-1)
