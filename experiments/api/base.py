"""What the routes have in common."""

from typing import Any, TypeVar

from django.contrib.auth.models import User
from django.db.models import Model
from rest_framework import exceptions, serializers, viewsets

from experiments.models.project import Action

M = TypeVar("M", bound=Model)

ID = "[0-9]{1,18}"
_WHO = {
    "edit": "Only the submitter, and the project's editors and owners, may do this.",
    "operate": "Only the submitter may do this, since it runs under their cluster login.",
}


class Rows(viewsets.ReadOnlyModelViewSet[M]):
    lookup_value_regex = ID

    @property
    def user(self) -> User:
        """Anonymous only while the schema is drawn up, when `restrict` gives no rows."""
        return self.request.user  # type: ignore[return-value]

    def filter_queryset(self, queryset: Any) -> Any:
        return super().filter_queryset(queryset) if self.action == "list" else queryset

    def permitted(self, action: Action) -> M:
        """The route's object: 404 for one that the user cannot see, 403 if they cannot act."""
        found = self.get_object()
        if not type(found).objects.restrict(self.user, action).filter(pk=found.pk).exists():  # type: ignore[attr-defined]
            raise exceptions.PermissionDenied(_WHO[action])
        return found


def checked(form: type[serializers.Serializer[Any]], data: Any) -> dict[str, Any]:
    given = form(data=data)
    given.is_valid(raise_exception=True)
    return dict(given.validated_data)


class PageField(serializers.URLField):
    """Where a browser shows the object."""

    def __init__(self) -> None:
        super().__init__(source="get_absolute_url", read_only=True)

    def to_representation(self, value: str) -> str:
        return str(self.context["request"].build_absolute_uri(value))
