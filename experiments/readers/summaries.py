"""The meaning of one value of a TensorBoard summary."""

import struct
from typing import Any

import numpy as np
from google.protobuf.message import DecodeError
from tensorboard.compat.proto import event_pb2, types_pb2

SCALARS = "scalars"

# For each dtype: how `tensor_content` holds it, and which field does otherwise.
_NUMERIC = {
    types_pb2.DT_FLOAT: ("<f4", "float_val"),
    types_pb2.DT_DOUBLE: ("<f8", "double_val"),
    types_pb2.DT_HALF: ("<f2", "half_val"),
    types_pb2.DT_BFLOAT16: ("<u2", "half_val"),
    types_pb2.DT_INT8: ("i1", "int_val"),
    types_pb2.DT_INT16: ("<i2", "int_val"),
    types_pb2.DT_INT32: ("<i4", "int_val"),
    types_pb2.DT_INT64: ("<i8", "int64_val"),
    types_pb2.DT_UINT8: ("u1", "int_val"),
    types_pb2.DT_UINT16: ("<u2", "int_val"),
    types_pb2.DT_UINT32: ("<u4", "uint32_val"),
    types_pb2.DT_UINT64: ("<u8", "uint64_val"),
    types_pb2.DT_BOOL: ("?", "bool_val"),
}


def parse_event(payload: bytes) -> Any:
    """The Event message, or None if the payload is not one."""
    try:
        return event_pb2.Event.FromString(payload)
    except (DecodeError, UnicodeDecodeError):
        return None


def plugin_of(value: Any) -> str:
    """The plugin that a value names. TensorFlow 1 names it only with a tag's first value."""
    if value.HasField("simple_value"):
        return SCALARS
    return str(value.metadata.plugin_data.plugin_name)


def number_of(value: Any) -> float | None:
    """The one number that a value holds, if that is what it holds."""
    if value.HasField("simple_value"):
        return float(value.simple_value)
    tensor = value.tensor
    if tensor.dtype not in _NUMERIC or any(dim.size != 1 for dim in tensor.tensor_shape.dim):
        return None
    dtype, field = _NUMERIC[tensor.dtype]
    content = tensor.tensor_content
    if not content:
        listed = getattr(tensor, field) or [0]  # TensorFlow may leave a zero out
        if field != "half_val":
            return float(listed[0])
        content = struct.pack("<H", listed[0] & 0xFFFF)
    if len(content) != np.dtype(dtype).itemsize:
        return None
    if tensor.dtype == types_pb2.DT_BFLOAT16:  # the upper half of a float32
        dtype, content = "<f4", b"\0\0" + content
    return float(np.frombuffer(content, dtype)[0])
