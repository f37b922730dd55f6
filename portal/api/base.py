"""Base classes and helpers for the API's views and serializers."""

from collections.abc import Mapping
from difflib import get_close_matches
from typing import Any, TypeVar

from django.contrib.auth.models import User
from django.db.models import Model
from rest_framework import exceptions, permissions, serializers, viewsets
from rest_framework.request import Request
from rest_framework.response import Response

from experiments.models import Experiment, Run
from experiments.models.project import Action
from experiments.services.watching import watch
from portal.api import idempotency

M = TypeVar("M", bound=Model)

ID = "[0-9]{1,18}"
_DENIED_MESSAGES = {
    "edit": "Only the submitter, and the project's editors and owners, may do this.",
    "operate": "Only the submitter may do this, since it runs under their cluster login.",
}


class BaseAPIView(idempotency.IdempotentAPIView):
    @property
    def user(self) -> User:
        """Anonymous only while the schema is generated, when `restrict` gives no rows."""
        return self.request.user  # type: ignore[return-value]


class BaseViewSet(BaseAPIView, viewsets.ReadOnlyModelViewSet[M]):
    lookup_value_regex = ID

    def created(self, shown: Mapping[str, Any]) -> Response:
        return Response(
            shown, 201, headers={"Location": self.reverse_action("detail", [shown["id"]])}
        )

    def filter_queryset(self, queryset: Any) -> Any:
        return super().filter_queryset(queryset) if self.action == "list" else queryset

    def get_object(self) -> M:
        """Whoever reads a run or an experiment is watching it."""
        found = super().get_object()
        if self.request.method == "GET" and isinstance(found, Run | Experiment):
            watch(found.experiment if isinstance(found, Run) else found)
        return found

    def get_permitted_object(self, action: Action) -> M:
        """The route's object: 404 for one that the user cannot see, 403 if they cannot act."""
        found = self.get_object()
        if not type(found).objects.restrict(self.user, action).filter(pk=found.pk).exists():  # type: ignore[attr-defined]
            raise exceptions.PermissionDenied(_DENIED_MESSAGES[action])
        return found


class IsSuperuser(permissions.BasePermission):
    message = "Only a superuser may do this."

    def has_permission(self, request: Request, view: object) -> bool:
        return bool(request.user.is_superuser)


SUPERUSER_ONLY = (IsSuperuser,)


class StrictSerializer(serializers.Serializer[Any]):
    """Refuses unknown keys, which DRF would silently drop."""

    def to_internal_value(self, data: Any) -> Any:
        known = list(self.fields)
        unknown = [key for key in data if key not in known] if isinstance(data, Mapping) else []
        if unknown:
            raise exceptions.ValidationError(
                {key: _unknown_field_message(key, known) for key in unknown[:20]}
            )
        return super().to_internal_value(data)


def _unknown_field_message(key: str, known: list[str]) -> str:
    near = get_close_matches(key[:100], known, 1)
    hint = f"Did you mean {near[0]}?" if near else f"Choose from {', '.join(known)}."
    return f"There is no such field. {hint}"


def validated(
    form: type[serializers.Serializer[Any]], data: Any, *, partial: bool = False
) -> dict[str, Any]:
    given = form(data=data, partial=partial)
    given.is_valid(raise_exception=True)
    return dict(given.validated_data)


class PageURLField(serializers.URLField):
    """Where a browser shows the object."""

    def __init__(self) -> None:
        super().__init__(source="get_absolute_url", read_only=True)

    def to_representation(self, value: str) -> str:
        return str(self.context["request"].build_absolute_uri(value))
