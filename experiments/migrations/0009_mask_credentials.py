"""Mask the credentials in stored messages and text summaries, and in what rows hold of logs."""

from contextlib import suppress
from pathlib import Path
from typing import Any

from django.core.files.storage import default_storage
from django.db import migrations, models

from experiments import masking
from experiments.masking.records import mask_records
from experiments.models.stream import digest

MESSAGES = [  # a model, the way from it to its experiment, and its fields
    ("Experiment", "pk", ["message", "warnings"]),
    ("Run", "experiment", ["message", "stop_message", "warnings"]),
    ("Event", "experiment", ["message"]),
    ("Job", "experiment", ["comment", "answer"]),
    ("Attempt", "job__experiment", ["failure_detail"]),
    ("Notice", "experiment", ["text"]),
]


def mask(apps: Any, _schema_editor: Any) -> None:
    streams = apps.get_model("experiments", "Stream").objects
    experiments = apps.get_model("experiments", "Experiment").objects
    for pk in list(experiments.values_list("pk", flat=True)):
        secrets = masking.secrets_of(experiments.only("document").get(pk=pk))
        for name, path, fields in MESSAGES:
            rows = apps.get_model("experiments", name).objects
            for row in list(rows.filter(**{path: pk}).values("pk", *fields)):
                if changes := {
                    field: masked
                    for field in fields
                    if row[field] and (masked := _masked(row[field], secrets)) != row[field]
                }:
                    rows.filter(pk=row["pk"]).update(**changes)
        own = streams.filter(job__experiment=pk)
        read = list(own.exclude(fingerprint=b"").only("fingerprint"))
        for stream in read:
            stream.fingerprint = digest(bytes(stream.fingerprint))
        streams.bulk_update(read, ["fingerprint"], batch_size=200)
        for stream in list(own.exclude(tail=b"").only("tail")):
            stream.tail = masking.log(bytes(stream.tail), secrets, final=True)
            stream.save(update_fields=["tail"])
        with_records = own.filter(kind="events", stored__gt=0)
        for token, number, size in with_records.values_list("job__token", "pk", "stored"):
            _mask_file(Path(default_storage.path(f"streams/{token}/{number}")), size, secrets)


def _mask_file(path: Path, size: int, secrets: frozenset[bytes]) -> None:
    with suppress(FileNotFoundError), path.open("r+b") as file:
        records = file.read(size)
        if (masked := mask_records(records, secrets)) != records and len(masked) == len(records):
            file.seek(0)
            file.write(masked)


def _masked(value: str | list[str], secrets: frozenset[bytes]) -> str | list[str]:
    if isinstance(value, str):
        return masking.text(value, secrets)
    return [masking.text(one, secrets) for one in value]


class Migration(migrations.Migration):
    dependencies = [("experiments", "0008_layout_2")]

    operations = [
        migrations.AddField("stream", "held", models.PositiveIntegerField(default=0)),
        migrations.AddField("stream", "encrypted_lines", models.TextField(blank=True)),
        migrations.RunPython(mask, migrations.RunPython.noop),
    ]
