"""Store what a run's ranks have recorded of its software and its GPUs."""

import re

from clusters.shell import decode_output
from experiments import masking
from experiments.models import Stream
from experiments.models.provenance import AttemptRecord, Record
from experiments.readers.provenance import read_gpus, read_software

FILE = re.compile(r"\.qboard/(?:\d+/)?ranks/(?:software@0|gpus@([\w-]{1,255}))\.provenance", re.A)


def save(stream: Stream, data: bytes) -> None:
    """`data` is the whole file."""
    found = FILE.fullmatch(stream.path)
    host, text = found and found[1], decode_output(data)
    content = read_gpus(text) if host else read_software(text)
    record = Record.of(_masked(content, masking.secrets_of(stream.job.experiment)))
    use = AttemptRecord(attempt_id=stream.attempt_id or 0, host=host or "", record=record)
    AttemptRecord.objects.bulk_create(
        [use], update_conflicts=True, update_fields=["record"], unique_fields=["attempt", "host"]
    )


def _masked(value: object, secrets: frozenset[bytes]) -> object:
    """A package's name and version are left alone: they hold no URL, and there are hundreds."""
    if isinstance(value, dict):
        return {key: it if key == "packages" else _masked(it, secrets) for key, it in value.items()}
    if isinstance(value, list):
        return [_masked(it, secrets) for it in value]
    return masking.text(value, secrets) if isinstance(value, str) else value
