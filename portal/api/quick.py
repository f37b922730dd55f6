"""A long list, written as its serializer would write it, in a fraction of the time."""

from collections.abc import Callable
from datetime import datetime, tzinfo
from functools import partial
from operator import attrgetter
from typing import Any

from django.utils import timezone
from rest_framework import serializers

_AS_STORED = (
    serializers.BooleanField,
    serializers.CharField,
    serializers.ChoiceField,
    serializers.DictField,
    serializers.IntegerField,
)


class QuickList(serializers.ListSerializer[Any]):
    """For a flat serializer whose fields each read one attribute, already of their type."""

    def to_representation(self, data: Any) -> list[Any]:
        fields = self.child.fields.items()  # type: ignore[union-attr]
        readers = [(name, _reader(field)) for name, field in fields]
        return [{name: read(row) for name, read in readers} for row in data]


def _reader(field: Any) -> Callable[[Any], Any]:
    if type(field) in _AS_STORED:
        return attrgetter(field.source)
    if type(field) is serializers.PrimaryKeyRelatedField:
        return attrgetter(f"{field.source}_id")
    find, write = attrgetter(field.source), field.to_representation
    if type(field) is serializers.DateTimeField:
        write = partial(_moment, timezone.get_current_timezone())

    def read(row: Any) -> Any:
        value = find(row)
        return None if value is None else write(value() if callable(value) else value)

    return read


def _moment(zone: tzinfo, value: datetime) -> str:
    return value.astimezone(zone).isoformat().replace("+00:00", "Z")
