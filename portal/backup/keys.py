"""The secrets in the database, and changing the key that they are encrypted under."""

import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from cryptography.fernet import Fernet, InvalidToken
from django.apps import apps
from django.conf import settings
from django.db import connection
from django.db.models import QuerySet
from django.utils import timezone

from clusters import encryption
from experiments.models import variables
from portal import environment
from portal.backup import rows
from portal.errors import ServeError
from portal.home import exclusive_lock


@dataclass
class Rotation:
    changed: int = 0
    unreadable: int = 0
    retired: Path | None = None  # where the old key was put


def check_value(tables: Mapping[str, rows.Table]) -> str:
    """A value by which a restore checks its key. Empty if nothing is encrypted."""
    has_secrets = any(filled.exists() for filled, _ in _encrypted_columns(tables))
    return (
        encryption.encrypt("qboard") if has_secrets or variables.any_encrypted(connection) else ""
    )


def can_decrypt(value: str) -> bool:
    try:
        encryption.cipher().decrypt(value)
    except InvalidToken:
        return False
    return True


def rotate() -> Rotation:
    if environment.secret("QBOARD_ENCRYPTION_KEY"):
        if "," not in settings.ENCRYPTION_KEY:
            raise ServeError(
                "QBOARD_ENCRYPTION_KEY holds one key. Set it to NEW,OLD for every process first; "
                "`openssl rand -base64 32` makes a new one."
            )
        return _reencrypt(settings.ENCRYPTION_KEY)
    file, old, new = (
        settings.HOME / "encryption.key",
        settings.ENCRYPTION_KEY,
        Fernet.generate_key(),
    )
    with exclusive_lock(settings.HOME):
        retired = file.with_name(f"encryption.key.until-{timezone.now():%Y%m%d-%H%M%S-%f}")
        _write_atomically(retired, old)
        _write_atomically(file, f"{new.decode()},{old}")  # both keys work if this is interrupted
        rotation = _reencrypt(f"{new.decode()},{old}")
        _write_atomically(file, new.decode())
    rotation.retired = retired
    return rotation


def _reencrypt(keys: str) -> Rotation:
    cipher, rotation = encryption.cipher(keys), Rotation()
    for filled, column in _encrypted_columns(rows.tables(apps)):
        for pk, value in list(filled.values_list("pk", column)):
            try:
                # A secret that has been replaced meanwhile is under the new key already.
                row = filled.filter(pk=pk, **{column: value})
                rotation.changed += row.update(**{column: cipher.rotate(value).decode()})
            except InvalidToken:
                rotation.unreadable += 1

    def rotate_value(value: Any) -> Any:
        try:
            rotated = variables.rotate(value, cipher)
        except InvalidToken:
            rotation.unreadable += 1
            return value
        rotation.changed += 1
        return rotated

    variables.change_stored(connection, rotate_value)
    return rotation


def _encrypted_columns(tables: Mapping[str, rows.Table]) -> Iterator[tuple[QuerySet[Any], str]]:
    """Apart from `env` values, a secret is in a column named `encrypted_...`."""
    for table in tables.values():
        for field in table._meta.fields:
            if field.name.startswith("encrypted_"):
                yield table._base_manager.exclude(**{field.name: ""}), field.name


def _write_atomically(path: Path, text: str) -> None:
    temporary = path.with_name(f".{path.name}.temporary")
    with open(os.open(temporary, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600), "w") as file:
        file.write(text)
        file.flush()
        os.fsync(file.fileno())
    temporary.replace(path)
    directory = os.open(path.parent, os.O_RDONLY)
    try:
        os.fsync(directory)
    finally:
        os.close(directory)
