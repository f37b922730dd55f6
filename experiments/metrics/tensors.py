"""A summary's tensor as TensorBoard's plugins expect it, or None if it is malformed."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray
from tensorboard.compat.proto import types_pb2
from tensorboard.util import tensor_util

MAX_CELLS = 30_000
MAX_TEXT_BYTES = 100_000  # Markdown is slow to render, and is rendered at each refresh


def histogram(tensor: Any) -> NDArray[Any] | None:
    """Rows of left edge, right edge and count."""
    if tensor.dtype not in (types_pb2.DT_FLOAT, types_pb2.DT_DOUBLE):
        return None
    buckets = _array(tensor)
    if buckets is None or buckets.shape[1:] != (3,):
        return None
    return buckets.compress(np.isfinite(buckets).all(axis=1), axis=0)


def text(tensor: Any) -> NDArray[Any] | None:
    cells = _array(tensor) if tensor.dtype == types_pb2.DT_STRING else None
    if cells is None or not cells.size:
        return None
    room = MAX_TEXT_BYTES // cells.size
    decoded = [
        cell[:room].decode(errors="replace").replace("\0", "") + "\u2026" * (len(cell) > room)
        for cell in cells.flat
    ]
    return np.array(decoded, object).reshape(cells.shape)


def _array(tensor: Any) -> NDArray[Any] | None:
    # A short tensor is padded to the shape that it claims, however big.
    sizes = [dim.size for dim in tensor.tensor_shape.dim]
    if min(sizes, default=0) < 0 or math.prod(sizes) > MAX_CELLS:
        return None
    try:
        return np.asarray(tensor_util.make_ndarray(tensor))
    except (ValueError, TypeError):
        return None
