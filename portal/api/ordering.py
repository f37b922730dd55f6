"""`?ordering=` for a list whose view names its `ordering_fields`."""

from typing import Any

from django.db.models import F, OrderBy
from rest_framework import exceptions, filters
from rest_framework.request import Request


class OrderingFilter(filters.BaseFilterBackend):
    """Unlike DRF's OrderingFilter, it refuses unknown names, and keeps pages stable under ties."""

    def filter_queryset(self, request: Request, queryset: Any, view: Any) -> Any:
        choices, chosen = _choices(view), request.query_params.get("ordering")
        if not choices or not chosen:
            return queryset
        if chosen not in choices:
            raise exceptions.ValidationError({"ordering": f"Choose from {', '.join(choices)}."})
        key = OrderBy(F(chosen.lstrip("-")), descending=chosen.startswith("-"), nulls_last=True)
        return queryset.order_by(key, "pk")

    def get_schema_operation_parameters(self, view: Any) -> list[dict[str, Any]]:
        schema = {"type": "string", "enum": _choices(view)}
        return [{"name": "ordering", "in": "query", "schema": schema}] if schema["enum"] else []


def _choices(view: object) -> list[str]:
    return [sign + name for name in getattr(view, "ordering_fields", ()) for sign in ("", "-")]
