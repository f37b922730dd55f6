"""The records of a W&B run file.

After a 7-byte header it is a LevelDB log: blocks of 32 KB that hold fragments, each with a
checksum, a length and a type. A record is one fragment or a run of them, and is a protobuf message.
"""

import struct
import zlib
from collections.abc import Callable, Mapping
from functools import cache
from typing import Any, NamedTuple

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory
from google.protobuf.message import DecodeError

from experiments.readers.framing import MAX_RECORD_BYTES

BLOCK = 2**15

_SIGNATURE = b":W&B\xe1\xbe"  # a version byte follows
_FRAGMENT = struct.Struct("<IHB")
_WHOLE, _FIRST, _MIDDLE, _LAST = 1, 2, 3, 4

# The fields that qboard reads, with their numbers. Text is read as bytes, as it may not be UTF-8.
_ITEM = {"key": (1, "bytes"), "nested_key": (2, "repeated bytes"), "value_json": (16, "bytes")}
_MESSAGES = {
    "Record": {
        "history": (2, "History"),
        "summary": (3, "Updates"),
        "config": (5, "Updates"),
        "telemetry": (11, "Telemetry"),
        "metric": (12, "Metric"),
        "run": (17, "Run"),
        "exit": (18, "Exit"),
    },
    "Exit": {"code": (1, "int32")},
    "History": {"item": (1, "repeated HistoryItem"), "step": (2, "Step")},
    "Step": {"num": (1, "int64")},
    "Updates": {"update": (1, "repeated Item")},
    "Item": _ITEM,
    # W&B 0.32 can write a number in a typed field, with no JSON.
    "HistoryItem": _ITEM | {"integer": (5, "sint64"), "number": (6, "double")},
    "Metric": {"name": (1, "bytes"), "glob_name": (2, "bytes"), "step_metric": (4, "bytes")},
    "Run": {"config": (4, "Updates")},
    "Telemetry": {"feature": (3, "Features")},
    "Features": {"set_step_log": (61, "bool")},
}


class LogRecords(NamedTuple):
    messages: list[Any]
    consumed: int
    state: dict[str, Any]


def records(
    data: bytes, state: Mapping[str, Any], warn: Callable[[str, str], None], *, final: bool
) -> LogRecords:
    """The whole records in `data`. A record that is cut is left unconsumed."""
    offset, at = state.get("offset", 0), 0
    if state.get("rejected"):
        return LogRecords([], len(data), {"rejected": True})
    if not offset:
        if len(data) < _FRAGMENT.size:
            return LogRecords([], len(data) if final else 0, {})
        if not data.startswith(_SIGNATURE):
            warn("header", "It is not a W&B run file, and is not read.")
            return LogRecords([], len(data), {"rejected": True})
        at = _FRAGMENT.size
    messages, done = [], at
    parts: list[bytes] = []
    while at + _FRAGMENT.size <= len(data):
        block_end = at + BLOCK - (offset + at) % BLOCK
        if block_end - at < _FRAGMENT.size:  # padding
            at = block_end
            continue
        checksum, length, kind = _FRAGMENT.unpack_from(data, at)
        end = at + _FRAGMENT.size + length
        # The checksum covers the type, which is the header's last byte, and the payload.
        if (
            end > min(block_end, len(data))
            or not kind
            or zlib.crc32(data[at + 6 : end]) != checksum
        ):
            if block_end > len(data):  # the rest may not have been written or arrived yet
                break
            warn("corrupt", f"The record at byte {offset + at} is corrupt. Its block is skipped.")
            parts, at, done = [], block_end, block_end
            continue
        payload, at = data[at + _FRAGMENT.size : end], end
        if kind in (_WHOLE, _FIRST):
            parts = [payload]
        elif parts:
            parts.append(payload)
        if len(parts) * BLOCK > MAX_RECORD_BYTES:
            warn("large", f"A record of over {MAX_RECORD_BYTES >> 20} MB is skipped.")
            parts = []
        if parts and kind in (_WHOLE, _LAST):
            try:
                messages.append(_record_class().FromString(b"".join(parts)))
            except DecodeError:
                warn("undecodable", f"The record before byte {offset + at} cannot be read.")
            parts = []
        if not parts:
            done = at
    consumed = len(data) if final else done
    return LogRecords(messages, consumed, {"offset": offset + consumed})


@cache
def _record_class() -> Any:
    field = descriptor_pb2.FieldDescriptorProto
    file = descriptor_pb2.FileDescriptorProto(name="run.proto")
    for message_name, fields in _MESSAGES.items():
        message = file.message_type.add(name=message_name)
        for name, (number, declaration) in fields.items():
            repeated, _, kind = declaration.rpartition(" ")
            added = message.field.add(name=name, number=number)
            added.label = field.LABEL_REPEATED if repeated else field.LABEL_OPTIONAL
            if kind in _MESSAGES:
                added.type, added.type_name = field.TYPE_MESSAGE, f".{kind}"
            else:
                added.type = getattr(field, f"TYPE_{kind.upper()}")
    pool = descriptor_pool.DescriptorPool()
    pool.Add(file)
    return message_factory.GetMessageClass(pool.FindMessageTypeByName("Record"))
