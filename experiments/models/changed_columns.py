"""Save many rows at once, and of each only the columns that have changed.

`bulk_update` builds a CASE for each column, which costs more than the rest of a cycle.
"""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any, TypeVar

from django.db import connections
from django.db.models import Field, Model

_Row = TypeVar("_Row", bound=Model)
_UNKNOWN = object()  # equal to no value


def tracked(rows: Iterable[_Row]) -> list[_Row]:
    """Note the values of rows that have just been read. Of any other, `save` writes all columns."""
    found = list(rows)
    for row in found:
        values = vars(row)
        stored = values["_stored"] = values.copy()
        for name, value in stored.items():
            if type(value) in (dict, list) and name != "_stored":  # it may be changed in place
                stored[name] = _UNKNOWN if value else type(value)()
    return found


def save(rows: Iterable[Model]) -> None:
    """The rows are of one model. One that has been deleted stays so."""
    groups: dict[tuple[Field[Any, Any], ...], list[Model]] = defaultdict(list)
    for row in rows:
        if columns := _changed(row):
            groups[columns].append(row)
    database = connections["default"]
    quote = database.ops.quote_name
    for columns, group in groups.items():
        table = quote(group[0]._meta.db_table)
        assignments = ", ".join(f"{quote(str(it.column))} = %s" for it in columns)
        values = [
            [*(it.get_db_prep_save(vars(row)[it.attname], database) for it in columns), row.pk]
            for row in group
        ]
        with database.cursor() as cursor:
            cursor.executemany(f"UPDATE {table} SET {assignments} WHERE id = %s", values)


def _changed(row: Model) -> "tuple[Field[Any, Any], ...]":
    values = vars(row)
    stored = values.get("_stored", {})
    columns = tuple(
        it
        for it in row._meta.fields
        if it.attname in values
        and values[it.attname] != stored.get(it.attname, _UNKNOWN)
        and not it.primary_key
    )
    for it in columns:  # this write may be rolled back, so from now on they are always written
        stored[it.attname] = _UNKNOWN
    return columns
