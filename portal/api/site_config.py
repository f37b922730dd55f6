"""Changing a site's description, with the checks and the history of the admin's pages."""

from collections.abc import Iterator, Sequence
from datetime import timedelta
from typing import Any, TypeVar

from django.contrib.admin.models import ADDITION, DELETION
from django.db import IntegrityError, models, transaction
from rest_framework import mixins, serializers
from rest_framework.request import Request
from rest_framework.response import Response

from clusters.models.validators import read_walltime
from clusters.presets.document import fields_of
from clusters.schedulers.checks import clock
from clusters.sites import setup
from portal.api.base import SUPERUSER_ONLY, BaseViewSet, StrictSerializer
from portal.api.errors import Conflict

M = TypeVar("M", bound=models.Model)


class WalltimeSerializerField(serializers.CharField):
    """DRF's DurationField would read 10:00 as ten minutes, and 60 as one."""

    def to_internal_value(self, data: Any) -> Any:
        return read_walltime(super().to_internal_value(data))

    def to_representation(self, value: Any) -> str:
        return clock(value // timedelta(seconds=1))


class TextMappingField(serializers.DictField):
    child = serializers.CharField(allow_blank=True)

    def __init__(self, encoder: None = None, decoder: None = None, **kwargs: Any) -> None:
        super().__init__(**kwargs)


class ConfigSerializer(StrictSerializer, serializers.ModelSerializer[M]):
    serializer_field_mapping = serializers.ModelSerializer.serializer_field_mapping | {
        models.DurationField: WalltimeSerializerField,
        models.JSONField: TextMappingField,
    }

    def get_unique_together_constraints(self, model: Any) -> Iterator[Any]:
        """Left to the model's `full_clean`, which has clearer messages."""
        return iter(())

    def build_standard_field(self, field_name: str, model_field: Any) -> Any:
        kind, options = super().build_standard_field(field_name, model_field)
        if isinstance(model_field, models.PositiveIntegerField):  # as on PostgreSQL
            options["max_value"] = min(options.get("max_value", 2**31), 2**31 - 1)
        if field_name == "is_default":
            options.pop("validators", None)
        return kind, options


class ConfigViewSet(mixins.DestroyModelMixin, BaseViewSet[M]):
    permission_classes: Sequence[Any] = SUPERUSER_ONLY

    def create(self, request: Request) -> Response:
        given = self.get_serializer(data=request.data)
        given.is_valid(raise_exception=True)
        row = self.get_queryset().model(**given.validated_data)
        self._store(row, None)
        return self.created(self.get_serializer(row).data)

    def partial_update(self, request: Request, pk: str) -> Response:
        row = self.get_object()
        given = self.get_serializer(row, request.data, partial=True)
        given.is_valid(raise_exception=True)
        before = {name: getattr(row, name) for name in fields_of(type(row))}
        for name, value in given.validated_data.items():
            if name not in before and value != getattr(row, name):
                raise serializers.ValidationError({name: "This cannot be changed."})
            setattr(row, name, value)
        self._store(row, before)
        return self.retrieve(request)

    @transaction.atomic
    def perform_destroy(self, instance: M) -> None:
        setup.log_admin_action(self.user, instance, "", DELETION)
        try:
            instance.delete()
        except models.ProtectedError:
            raise Conflict(f"{instance} has accounts, so it stays. You can pause it.") from None

    def save_changes(self, row: M, fields: list[str]) -> None:
        row.save(update_fields=fields)

    def _store(self, row: M, before: dict[str, Any] | None) -> None:
        row.full_clean()
        try:
            with transaction.atomic():
                if before is None:
                    row.save()
                    setup.log_admin_action(self.user, row, "Through the API.", ADDITION)
                elif changed := [name for name in before if before[name] != getattr(row, name)]:
                    self.save_changes(row, changed)
                    setup.log_admin_action(self.user, row, f"Changed {', '.join(changed)}.")
        except IntegrityError:
            raise Conflict("Another request has just taken this name or the default.") from None
