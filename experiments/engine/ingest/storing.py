"""Copy fetched logs and event records into the file store, without the credentials in them.

Readers get a log as it was written, so that masking changes no curve.
"""

import json
from contextlib import suppress
from typing import Any, NamedTuple

from cryptography.fernet import InvalidToken

from clusters import encryption
from experiments import masking
from experiments.files import filestore
from experiments.masking.records import mask_records
from experiments.models import Stream

_LINES = ("unfinished", "pieces", "held", "recent")  # a log's own text, in its reader's state


class Stored(NamedTuple):
    data: bytes  # for the reader
    warnings: tuple[str, ...] = ()
    has_credential: bool = False


def store_log(stream: Stream, data: bytes, *, final: bool) -> Stored:
    """`data` starts at the stream's offset.

    An ending that may be the start of a credential is neither stored nor read. It is fetched
    again with what follows it.
    """
    start = max(stream.seen - stream.held - stream.offset, 0)
    is_trimmed = has_credential = False
    if fresh := data[start:]:
        # A job's own log has no exit record to end it.
        is_over = final or (stream.attempt is None and stream.job.has_left)
        before = filestore.read_before(stream, stream.stored, masking.CONTEXT)
        secrets = masking.secrets_of(stream.job.experiment)
        masked = masking.log(fresh, secrets, before=before, final=is_over)
        is_trimmed = filestore.write(stream, masked)
        has_credential = not fresh.startswith(masked)
        data = data[: start + len(masked)]
        stream.held = max(stream.seen - stream.offset, start + len(fresh)) - len(data)
    if final:
        filestore.finish_log(stream)
    cap = filestore.MAX_LOG_BYTES >> 20
    warning = f"It takes over {cap} MB compressed, so only its start and its end are kept."
    return Stored(data, (warning,) if is_trimmed else (), has_credential)


def store_records(stream: Stream, records: bytes) -> list[str]:
    """Returns warnings."""
    if stream.stored + len(records) > filestore.MAX_RECORD_BYTES:
        cap = filestore.MAX_RECORD_BYTES >> 20
        return [f"Only its first {cap} MB of images, histograms and text are kept."]
    filestore.write(stream, mask_records(records, masking.secrets_of(stream.job.experiment)))
    return []


def decrypt_state(stream: Stream) -> None:
    if stream.encrypted_lines:
        with suppress(InvalidToken):  # the key is lost, and with it an unfinished line
            stream.reader_state |= json.loads(encryption.cipher().decrypt(stream.encrypted_lines))


def set_state(stream: Stream, state: dict[str, Any], *, has_credential: bool, final: bool) -> None:
    """Once a log has shown a credential, the lines that its reader remembers are encrypted."""
    if has_credential or stream.encrypted_lines:
        lines = {key: state[key] for key in _LINES if key in state}
        state = {key: value for key, value in state.items() if key not in lines}
        stream.encrypted_lines = "" if final else encryption.encrypt(json.dumps(lines))
    stream.reader_state = state
