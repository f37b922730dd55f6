"""Restoring an empty portal from a backup of this release or an earlier one."""

import json
import os
import shutil
import zipfile
import zlib
from pathlib import Path, PurePosixPath
from typing import Any

from django.apps.registry import Apps
from django.conf import settings
from django.contrib.auth.models import User
from django.core.management import call_command
from django.core.management.color import no_style
from django.db import DatabaseError, connection, transaction
from django.db.migrations.executor import MigrationExecutor
from django.db.migrations.loader import MigrationLoader
from django.utils import timezone

from portal.backup import access, create, keys, rows, upgrade
from portal.errors import ServeError
from portal.home import exclusive_lock


def read(source: Path, *, without_key: bool, keep_access: bool = False) -> dict[str, Any]:
    """Restore a backup. The rows are loaded in one transaction, so a failure can be retried.

    Returns the manifest, with the `access.RevokedAccess` as `revoked`.
    """
    try:
        with exclusive_lock(settings.HOME), zipfile.ZipFile(source) as archive:
            manifest = _manifest(archive, without_key)
            apps = _create_tables([(app, name) for app, name in manifest["migrations"]])
            _read_files(archive, manifest["files"])
            with transaction.atomic():
                _read_tables(archive, manifest["tables"], rows.tables(apps))
                _pause_and_mark_for_reconciling(apps)
                revoked = access.apply_revocations(apps, manifest, keep_access=keep_access)
    except (zipfile.BadZipFile, zlib.error, EOFError, KeyError, TypeError, ValueError) as error:
        raise ServeError(f"{source} is not a whole backup of qboard: {error}.") from None
    except OSError as error:
        raise ServeError(f"{source} cannot be restored: {error}.") from None
    call_command("migrate", verbosity=0)
    for user in User.objects.filter(username__in=revoked.deactivated):
        user.save(update_fields=["is_active"])  # the signal receiver then ends their jobs
    return manifest | {"revoked": revoked}


def _manifest(archive: zipfile.ZipFile, without_key: bool) -> dict[str, Any]:
    manifest: dict[str, Any] = json.loads(archive.read(create.MANIFEST))
    if manifest["format"] != create.FORMAT:
        raise ServeError(
            f"The backup has format {manifest['format']}, and this qboard reads {create.FORMAT}. "
            "Upgrade qboard."
        )
    migrations = [(app, name) for app, name in manifest["migrations"]]
    upgrade.require_known(migrations, MigrationLoader(None), "The backup")
    if manifest["key_check"] and not (without_key or keys.can_decrypt(manifest["key_check"])):
        raise ServeError(
            "The backup's secrets are encrypted under another key. Copy the old portal's "
            f"encryption.key into {settings.HOME}, or give its key in QBOARD_ENCRYPTION_KEY. "
            "If it is lost, add --without-key: each account then needs a new SSH key, and `env` "
            "values must be given again. Results stay readable."
        )
    return manifest


def _create_tables(migrations: list[upgrade.Migration]) -> Apps:
    """Empty tables as the backup's release had them."""
    if User._meta.db_table in connection.introspection.table_names() and User.objects.exists():
        raise ServeError(
            "This portal has users already, and a restore overwrites nothing. "
            "Use an empty QBOARD_HOME, or an empty database."
        )
    executor = MigrationExecutor(connection)
    upgrade.refuse_newer(executor.loader)
    applied = executor.loader.applied_migrations  # by `qboard migrate`, or a restore that failed
    if applied.keys() == {*migrations}:
        call_command("flush", interactive=False, inhibit_post_migrate=True)  # of permissions
        return executor.loader.project_state(migrations).apps
    if applied:
        executor.migrate([(app, None) for app in executor.loader.migrated_apps])
        executor = MigrationExecutor(connection)
    graph = executor.loader.graph
    plan = dict.fromkeys(step for it in migrations for step in graph.forwards_plan(it))
    return executor.migrate(migrations, [(graph.nodes[it], False) for it in plan]).apps


def _read_tables(
    archive: zipfile.ZipFile, counts: dict[str, int], tables: dict[str, rows.Table]
) -> None:
    for name, count in counts.items():
        try:
            with archive.open(f"tables/{name}.jsonl") as member:
                if rows.load(tables[name], member) != count:
                    raise ValueError(f"table {name} should have {count} rows")
        except DatabaseError as error:
            raise ServeError(f"The database refuses a row of {name}: {error}") from None
    with connection.cursor() as cursor:
        for statement in connection.ops.sequence_reset_sql(no_style(), list(tables.values())):
            cursor.execute(statement)


def _read_files(archive: zipfile.ZipFile, count: int) -> None:
    names = [name for name in archive.namelist() if name.startswith("files/")]
    if len(names) != count:
        raise ValueError(f"it should have {count} files")
    for name in names:
        parts = PurePosixPath(name).parts[1:]
        if not parts or ".." in parts:
            raise ValueError(f"it names the file {name!r}")
        path = Path(settings.MEDIA_ROOT, *parts)
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        flags = os.O_WRONLY | os.O_CREAT | os.O_TRUNC
        with archive.open(name) as member, open(os.open(path, flags, 0o600), "wb") as file:
            shutil.copyfileobj(member, file)


def _pause_and_mark_for_reconciling(apps: Apps) -> None:
    """The old portal may have sent jobs after the backup, so no job counts as unsent."""

    def table(label: str) -> Any:
        return apps.get_model(label)._base_manager

    now = timezone.now()
    table("clusters.Cluster").update(paused=True)
    table("clusters.Lease").update(holder="", until=None, due_at=now, failures=0)
    table("clusters.Request").filter(state__in=("waiting", "serving", "asking")).update(
        state="failed", error="The portal has been restored from a backup. Try again."
    )
    table("experiments.Experiment").update(is_unreconciled=True)
    table("experiments.Job").filter(phase="unsent").update(
        phase="unknown", sent_at=now, retry_at=None
    )
