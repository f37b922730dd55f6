"""Migrating the database to this release."""

import contextlib
import logging
import os
import re
import sqlite3
from collections.abc import Iterable, Iterator
from pathlib import Path

from cryptography.fernet import InvalidToken
from django.core.management import call_command
from django.db import DatabaseError, connection
from django.db.backends.sqlite3.base import DatabaseWrapper
from django.db.migrations.executor import MigrationExecutor
from django.db.migrations.loader import MigrationLoader
from django.utils import timezone

from experiments.models import variables
from portal.errors import ServeError

Migration = tuple[str, str]  # app and name

log = logging.getLogger(__name__)


def migrate() -> Path | None:
    """Returns where the SQLite file was copied to first, if it had to be changed."""
    executor = MigrationExecutor(connection)
    refuse_newer(executor.loader)
    if not executor.migration_plan(executor.loader.graph.leaf_nodes()):
        return None
    has_data = connection.vendor == "sqlite" and executor.loader.applied_migrations
    copy = _copy_sqlite() if has_data else None
    call_command("migrate", verbosity=0)
    if copy:
        _encrypt_copies(Path(connection.settings_dict["NAME"]))
    return copy


def decrypt_copy(path: Path) -> None:
    """Make the `env` values plain again, so that the release before the upgrade can read them."""
    if (
        connection.vendor == "sqlite"
        and path.resolve() == Path(connection.settings_dict["NAME"]).resolve()
    ):
        raise ServeError(f"{path} is the database in use. Name a copy, {path.name}.before-DATE.")
    try:
        with _open_sqlite(path) as copy:
            if "django_migrations" not in copy.introspection.table_names():
                raise ServeError(f"{path} is not a database of qboard.")
            variables.change_stored(copy, variables.decrypt_or_fail)
    except InvalidToken:
        raise ServeError(
            f"{path} is encrypted under another key. Give that one in QBOARD_ENCRYPTION_KEY."
        ) from None
    except DatabaseError as error:
        raise ServeError(f"{path} cannot be changed: {error}.") from None


def _encrypt_copies(source: Path) -> None:
    """Runs after the migrations, so that a failed upgrade leaves a copy that works as it is."""
    for path in source.parent.iterdir():
        if re.fullmatch(rf"{re.escape(source.name)}\.before-[\d-]+", path.name):
            try:
                with _open_sqlite(path) as copy:
                    variables.change_stored(copy, variables.encrypt)
                    variables.erase_old_rows(copy)
            except DatabaseError as error:
                log.error("%s may hold plain `env` values, so delete it: %s.", path, error)


@contextlib.contextmanager
def _open_sqlite(path: Path) -> Iterator[DatabaseWrapper]:
    options = {"init_command": "PRAGMA journal_mode=DELETE"}  # so that it stays one file
    database = DatabaseWrapper(
        connection.settings_dict | {"NAME": path, "OPTIONS": options}, "copy"
    )
    with contextlib.closing(database):
        yield database


def refuse_newer(loader: MigrationLoader | None = None) -> None:
    loader = loader or MigrationLoader(connection)
    require_known(loader.applied_migrations, loader, "The database")


def require_known(migrations: Iterable[Migration], loader: MigrationLoader, what: str) -> None:
    known = {*loader.disk_migrations}
    known.update(old for one in loader.disk_migrations.values() for old in one.replaces)
    if unknown := sorted(it for it in migrations if it not in known):
        raise ServeError(
            f"{what} is from a newer release of qboard (it has {'.'.join(unknown[0])}), and was "
            "left as it is. Upgrade qboard."
        )


def _copy_sqlite() -> Path:
    source = Path(connection.settings_dict["NAME"])
    copy = source.with_name(f"{source.name}.before-{timezone.now():%Y%m%d-%H%M%S}")
    temporary = copy.with_name(f"{copy.name}.partial")
    try:
        os.close(os.open(temporary, os.O_WRONLY | os.O_CREAT, 0o600))
        with contextlib.closing(sqlite3.connect(temporary)) as target:
            connection.connection.backup(target)  # a plain copy would miss the write-ahead log
        return temporary.replace(copy)
    except (OSError, sqlite3.Error) as error:
        temporary.unlink(missing_ok=True)
        raise ServeError(
            f"The database cannot be copied to {copy}, so it was not upgraded: {error}."
        ) from None
