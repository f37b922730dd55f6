"""A long list, written as its serializer would write it, in a fraction of the time."""

from collections.abc import Callable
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
    """For a flat serializer whose plain fields read attributes that already have their type."""

    def to_representation(self, data: Any) -> list[Any]:
        fields = self.child.fields.items()  # type: ignore[union-attr]
        readers = [(name, _reader(field)) for name, field in fields]
        return [{name: read(row) for name, read in readers} for row in data]


def _reader(field: Any) -> Callable[[Any], Any]:
    if type(field) in _AS_STORED:
        return attrgetter(field.source)
    if type(field) is serializers.PrimaryKeyRelatedField:
        return attrgetter(f"{field.source}_id")
    find = field.get_attribute
    if type(field) is serializers.DateTimeField:
        field.timezone, find = timezone.get_current_timezone(), attrgetter(field.source)

    def read(row: Any) -> Any:
        value = find(row)
        return None if value is None else field.to_representation(value)

    return read
