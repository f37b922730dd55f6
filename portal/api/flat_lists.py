"""A long list of flat rows, written as its serializer would write it, but sooner.

DRF inspects each attribute of each row before it reads it. Without this, a page of ranked runs
misses its target in `make bench`.
"""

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


class FlatListSerializer(serializers.ListSerializer[Any]):
    """For a serializer whose plain fields each read an attribute that already has their type."""

    def to_representation(self, data: Any) -> list[Any]:
        fields = self.child.fields.items()  # type: ignore[union-attr]
        readers = [(name, _reader(field)) for name, field in fields]
        return [{name: read(row) for name, read in readers} for row in data]


def _reader(field: Any) -> Callable[[Any], Any]:
    if type(field) in _AS_STORED:
        return attrgetter(field.source)
    if type(field) is serializers.PrimaryKeyRelatedField:
        return attrgetter(f"{field.source}_id")
    if field.source == "*":
        return field.to_representation  # type: ignore[no-any-return]
    if type(field) is serializers.DateTimeField:
        field.timezone = timezone.get_current_timezone()
    find = attrgetter(field.source)

    def read(row: Any) -> Any:
        value = find(row)
        return (
            None
            if value is None
            else field.to_representation(value() if callable(value) else value)
        )

    return read
