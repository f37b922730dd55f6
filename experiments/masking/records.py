"""Credentials in TensorBoard's text summaries, where scripts often write their arguments."""

import struct
from collections.abc import Collection
from contextlib import suppress
from typing import Any

from experiments import masking
from experiments.readers.framing import frame
from experiments.readers.summaries import parse_event

_HEADER, _FOOTER = 12, 4


def mask_records(records: bytes, secrets: Collection[bytes]) -> bytes:
    """Each record keeps its length."""
    parts, start = [], 0
    while start + _HEADER <= len(records):
        end = start + _HEADER + struct.unpack_from("<Q", records, start)[0] + _FOOTER
        event = parse_event(records[start + _HEADER : end - _FOOTER])
        changed = [_mask_tensor(it.tensor, secrets) for it in event.summary.value] if event else []
        parts.append(
            frame(event.SerializeToString()) if event and any(changed) else records[start:end]
        )
        start = end
    return b"".join(parts)


def _mask_tensor(tensor: Any, secrets: Collection[bytes]) -> bool:
    """Returns whether it was changed."""
    is_changed = False
    for index, value in enumerate(tensor.string_val):
        with suppress(UnicodeDecodeError):  # an image or a sound
            value.decode()
            if (masked := masking.log(value, secrets, final=True)) != value:
                tensor.string_val[index], is_changed = masked, True
    return is_changed
