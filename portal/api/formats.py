"""The JSON renderer, content negotiation and pagination."""

import math
from collections.abc import Mapping
from typing import Any

from django.http import Http404
from rest_framework import exceptions, negotiation, pagination, renderers, serializers
from rest_framework.request import Request


class JSONRenderer(renderers.JSONRenderer):
    ensure_ascii = True  # an error message may quote a lone surrogate, which has no UTF-8

    def render(
        self,
        data: Any,
        accepted_media_type: str | None = None,
        renderer_context: Mapping[str, Any] | None = None,
    ) -> bytes:
        try:
            return bytes(super().render(data, accepted_media_type, renderer_context))
        except ValueError:  # it holds NaN or infinity
            return bytes(
                super().render(_with_nonfinite_as_text(data), accepted_media_type, renderer_context)
            )


def _with_nonfinite_as_text(data: object) -> object:
    """JSON has no NaN or infinity, so they are sent as "nan", "inf" and "-inf"."""
    if isinstance(data, dict):
        return {key: _with_nonfinite_as_text(value) for key, value in data.items()}
    if isinstance(data, list | tuple):
        return [_with_nonfinite_as_text(value) for value in data]
    return str(data) if isinstance(data, float) and not math.isfinite(data) else data


class ContentNegotiation(negotiation.DefaultContentNegotiation):
    """A route that sends a file has no renderer for its type, and must not refuse to send it."""

    def select_renderer(
        self, request: Request, renderers: Any, format_suffix: str | None = None
    ) -> Any:
        try:
            return super().select_renderer(request, renderers, format_suffix)
        except (exceptions.NotAcceptable, Http404):
            return renderers[0], renderers[0].media_type


class _PageQuerySerializer(serializers.Serializer[Any]):
    page = serializers.IntegerField(min_value=1, required=False)
    page_size = serializers.IntegerField(min_value=1, required=False)


class Pagination(pagination.PageNumberPagination):
    page_size_query_param = "page_size"
    max_page_size = 1000
    invalid_page_message = "The list has no page {page_number}."

    def paginate_queryset(self, queryset: Any, request: Request, view: Any = None) -> Any:
        _PageQuerySerializer(data=request.query_params).is_valid(raise_exception=True)
        return super().paginate_queryset(queryset, request, view)
