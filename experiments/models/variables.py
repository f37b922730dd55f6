"""The values of `env`, which may be secrets: encrypting them, and hiding them.

In stored JSON each value is `{"encrypted": TOKEN}`. The names stay readable without the key.
"""

import json
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from cryptography.fernet import InvalidToken, MultiFernet
from django.db.backends.base.base import BaseDatabaseWrapper

from clusters import encryption
from experiments.spec import Problem, SpecError
from experiments.spec.fields import plain_key

HIDDEN = "(hidden)"
UNREADABLE = "(cannot be decrypted)"
KEY_CHANGED = (
    "Its variables cannot be decrypted, as the portal's encryption key has changed. "
    "Restore that key, or cancel it and submit it again with their values."
)
# The JSON that holds them, by table.
COLUMNS = {
    "experiments_experiment": "document",
    "experiments_template": "document",
    "experiments_receipt": "reply",
}
_REPLY_KEYS = ("spec", "document")  # under which the API's replies have an experiment file

Change = Callable[[Any], Any]


class Unreadable(str):
    """A value encrypted with another key. It is saved unchanged, so that key can still read it."""

    stored: dict[str, str]


def map_values(data: Any, change: Change) -> Any:
    """A copy of an experiment file, or of a reply that has one, with each value changed."""
    if not isinstance(data, dict):
        return data
    copy = dict(data)
    for key, part in data.items():
        if key in _REPLY_KEYS:
            copy[key] = map_values(part, change)
        elif isinstance(part, list) and plain_key(key) == "steps":
            copy[key] = [map_values(step, change) for step in part]
        elif isinstance(part, dict) and plain_key(key) == "env":
            copy[key] = {name: change(value) for name, value in part.items()}
    return copy


def encrypt(value: Any) -> Any:
    if isinstance(value, Unreadable):
        return value.stored
    return (
        value if isinstance(value, dict) else {"encrypted": encryption.encrypt(json.dumps(value))}
    )


def decrypt(value: Any) -> Any:
    if not isinstance(value, dict):
        return value
    try:
        return json.loads(encryption.cipher().decrypt(value["encrypted"]))
    except InvalidToken:
        unreadable = Unreadable(UNREADABLE)
        unreadable.stored = value
        return unreadable


def decrypt_or_fail(value: Any) -> Any:
    if isinstance(plain := decrypt(value), Unreadable):
        raise InvalidToken("An `env` value is encrypted under another key.")
    return plain


def rotate(value: Any, cipher: MultiFernet) -> Any:
    return {"encrypted": cipher.rotate(encrypt(value)["encrypted"]).decode()}


def hidden(document: Any) -> Any:
    return map_values(document, lambda value: HIDDEN)


def are_unreadable(env: Mapping[str, str]) -> bool:
    return UNREADABLE in env.values()


def require_values(env: Mapping[str, str]) -> None:
    """Raises `SpecError` for a file that was copied from a reply without its values."""
    if missing := [name for name, value in env.items() if value in (HIDDEN, UNREADABLE)]:
        raise SpecError(
            Problem(f"env.{name}", f"Give its value, for which {env[name]} is only a placeholder.")
            for name in missing
        )


def _stored_rows(database: BaseDatabaseWrapper, table: str) -> Iterator[tuple[int, str]]:
    """The id and the JSON text of each row that may have values, whatever release wrote it."""
    if table not in database.introspection.table_names():
        return
    last, column = 0, COLUMNS[table]
    query = (
        f"SELECT id, {column} FROM {table} WHERE id > %s AND {column} <> '' ORDER BY id LIMIT 100"
    )
    while True:
        with database.cursor() as cursor:
            cursor.execute(query, [last])
            rows = cursor.fetchall()
        if not rows:
            return
        yield from rows
        last = rows[-1][0]


def any_encrypted(database: BaseDatabaseWrapper) -> bool:
    values: list[Any] = []
    for table in COLUMNS:
        for _, text in _stored_rows(database, table):
            map_values(json.loads(text), values.append)
            if any(isinstance(value, dict) for value in values):
                return True
            values.clear()
    return False


def change_stored(database: BaseDatabaseWrapper, change: Change) -> None:
    """Change every stored value. A row that is saved meanwhile is left as it was saved."""
    for table, column in COLUMNS.items():
        update = f"UPDATE {table} SET {column} = %s WHERE id = %s AND {column} = %s"
        for pk, text in _stored_rows(database, table):
            data = json.loads(text)
            if (changed := map_values(data, change)) != data:
                with database.cursor() as cursor:
                    cursor.execute(update, [json.dumps(changed), pk, text])


def erase_old_rows(database: BaseDatabaseWrapper) -> None:
    """Rewrite the database's files, which otherwise keep old copies of changed rows."""
    with database.cursor() as cursor:
        if database.vendor == "sqlite":
            cursor.execute("VACUUM")
            cursor.execute("PRAGMA wal_checkpoint(TRUNCATE)")
        else:
            cursor.execute(f"VACUUM (FULL, ANALYZE) {', '.join(COLUMNS)}")
