"""Writing a backup, while the portal runs or not."""

import contextlib
import json
import os
import tempfile
import zipfile
from collections.abc import Iterator
from importlib.metadata import version
from pathlib import Path
from typing import Any

from django.apps import apps
from django.conf import settings
from django.db import connection, transaction
from django.db.migrations.loader import MigrationLoader
from django.utils import timezone

from experiments import masking
from experiments.models import Experiment, Stream
from portal.backup import access, keys, rows, upgrade
from portal.errors import ServeError

FORMAT = 1
MANIFEST = "manifest.json"
_SKIPPED_TABLES = ("django_session", "portal_signinlink", "clusters_worker")
_SKIPPED_FOLDERS = ("downloads",)
_SEGMENT_HEADER = b"\x89qblog\0"  # begins each log file that was masked when it was stored


def write(target: Path) -> dict[str, Any]:
    """Write the backup atomically. Returns its manifest."""
    store = Path(settings.MEDIA_ROOT)
    if target.exists():
        raise ServeError(f"{target} exists. Name a new file.")
    if target.resolve().is_relative_to(store.resolve()):
        raise ServeError(f"{target} is inside the files that are backed up. Name another place.")
    try:
        with tempfile.NamedTemporaryFile(dir=target.parent, prefix=f".{target.name}.") as temporary:
            with zipfile.ZipFile(
                temporary, "w", zipfile.ZIP_DEFLATED, compresslevel=1, strict_timestamps=False
            ) as archive:
                # Rows first: files only grow, so they then hold all that the rows refer to.
                manifest = _write_tables(archive) | {"files": _write_files(archive, store)}
                archive.writestr(MANIFEST, json.dumps(manifest, indent=1))
            temporary.flush()
            os.fsync(temporary.fileno())
            os.rename(temporary.name, target)
            Path(temporary.name).touch()  # NamedTemporaryFile expects to delete it
    except OSError as error:
        raise ServeError(f"{target} cannot be written: {error}.") from None
    return manifest


def _write_tables(archive: zipfile.ZipFile) -> dict[str, Any]:
    mark = access.write_mark()
    with _snapshot():
        loader = MigrationLoader(connection)
        upgrade.refuse_newer(loader)
        applied = [it for it in loader.applied_migrations if it in loader.graph.nodes]
        if not applied:
            raise ServeError("The database is empty, so there is nothing to back up.")
        # The database may not be upgraded yet, so use the models of its own migrations.
        is_current = len(applied) == len(loader.graph.nodes)
        tables = rows.tables(apps if is_current else loader.project_state(applied).apps)
        counts = {}
        for name in sorted(tables.keys() - {*_SKIPPED_TABLES}):
            with archive.open(f"tables/{name}.jsonl", "w", force_zip64=True) as member:
                counts[name] = sum(1 for line in rows.dump(tables[name]) if member.write(line)) - 1
        return {
            "format": FORMAT,
            "qboard": version("qboard"),
            "created_at": timezone.now().isoformat(),
            "migrations": sorted(applied),
            "tables": counts,
            "key_check": keys.check_value(tables),
            access.MARK: mark if access.FIRST_MIGRATION_WITH_LOG in applied else "",
        }


@contextlib.contextmanager
def _snapshot() -> Iterator[None]:
    """All tables as of one moment, without holding up any writer."""
    if connection.vendor == "postgresql":
        with transaction.atomic(), connection.cursor() as cursor:
            cursor.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ READ ONLY")
            yield
        return
    with connection.cursor() as cursor:
        cursor.execute("BEGIN DEFERRED")  # `atomic` would take the write lock
        try:
            yield
        finally:
            cursor.execute("ROLLBACK")


def _write_files(archive: zipfile.ZipFile, store: Path) -> int:
    count = 0
    for path in sorted(store.rglob("*")):
        name = path.relative_to(store)
        is_unmasked = name.match("streams/*/uploaded/*")  # an import's, until it has read them
        if path.is_file() and name.parts[0] not in _SKIPPED_FOLDERS and not is_unmasked:
            with contextlib.suppress(FileNotFoundError):  # its experiment has just been deleted
                member = f"files/{name.as_posix()}"
                if (masked := _masked_old_log(path, name)) is None:
                    archive.write(path, member)
                else:
                    archive.writestr(member, masked)
                count += 1
    return count


def _masked_old_log(path: Path, name: Path) -> bytes | None:
    """Version 0.1 stored logs with their credentials. None for any other file."""
    if not (name.match("streams/*/*") and name.name.isdecimal()):
        return None
    with path.open("rb") as file:
        if file.read(len(_SEGMENT_HEADER)) == _SEGMENT_HEADER:
            return None
    # Only columns that version 0.1 has, since the database may not be upgraded yet.
    logs = Stream.objects.filter(pk=name.name, kind__in=Stream.LOGS).order_by()
    for document in logs.values_list("job__experiment__document", flat=True):
        secrets = masking.secrets_of(Experiment(document=document))
        return masking.log(path.read_bytes(), secrets, final=True)
    return None
