"""A table as lines of JSON that either database can read."""

import base64
import json
from collections.abc import Iterable, Iterator
from datetime import date, timedelta
from itertools import islice
from typing import Any

from django.apps.registry import Apps
from django.db import connection, models
from django.db.models.functions import Cast
from django.utils.duration import duration_iso_string

from experiments.models.fields import DocumentField, ExactJSONField

BATCH = 200  # rows, which may be chunks of points

Table = type[models.Model]


def tables(apps: Apps) -> dict[str, Table]:
    every = apps.get_models(include_auto_created=True)
    return {it._meta.db_table: it for it in every if it._meta.managed and not it._meta.proxy}


def dump(table: Table) -> Iterator[bytes]:
    """The columns' names, and then each row."""
    yield _line([field.attname for field in _fields(table)])
    selected = map(_raw_column, _fields(table))
    for row in table._base_manager.order_by("pk").values_list(*selected).iterator(BATCH):
        yield _line(row)


def load(table: Table, lines: Iterable[bytes]) -> int:
    """Insert the rows as they are, without defaults or signals. Returns how many."""
    rows, by_name = map(json.loads, lines), {it.attname: it for it in _fields(table)}
    fields = [by_name[name] for name in next(rows)]
    quote, count = connection.ops.quote_name, 0
    columns = ", ".join(quote(str(field.column)) for field in fields)
    slots = ", ".join(["%s"] * len(fields))
    insert = f"INSERT INTO {quote(table._meta.db_table)} ({columns}) VALUES ({slots})"
    with connection.cursor() as cursor:
        while batch := list(islice(rows, BATCH)):
            cursor.executemany(insert, [list(map(_database_value, fields, row)) for row in batch])
            count += len(batch)
    return count


def _fields(table: Table) -> list["models.Field[Any, Any]"]:
    return [it for it in table._meta.local_concrete_fields if not it.generated]


def _raw_column(field: "models.Field[Any, Any]") -> Any:
    is_encrypted = isinstance(field, DocumentField)
    return Cast(field.attname, ExactJSONField()) if is_encrypted else field.attname


def _line(values: object) -> bytes:
    return json.dumps(values, default=_json_default, separators=(",", ":")).encode() + b"\n"


def _json_default(value: object) -> str:
    if isinstance(value, bytes | memoryview):
        return base64.b64encode(value).decode()
    if isinstance(value, timedelta):
        return duration_iso_string(value)
    return value.isoformat() if isinstance(value, date) else str(value)


def _database_value(field: "models.Field[Any, Any]", value: Any) -> Any:
    return None if value is None else field.get_db_prep_save(field.to_python(value), connection)
