"""How answers are written: JSON in which every number survives, and lists in pages."""

import math
from collections.abc import Mapping
from typing import Any

from rest_framework import pagination, renderers


class JSONRenderer(renderers.JSONRenderer):
    ensure_ascii = True  # a refusal may repeat a lone surrogate, which has no UTF-8

    def render(
        self,
        data: Any,
        accepted_media_type: str | None = None,
        renderer_context: Mapping[str, Any] | None = None,
    ) -> bytes:
        return bytes(super().render(_spelled(data), accepted_media_type, renderer_context))


def _spelled(data: object) -> object:
    """JSON has no NaN or infinity, so they travel as "nan", "inf" and "-inf"."""
    if isinstance(data, dict):
        return {key: _spelled(value) for key, value in data.items()}
    if isinstance(data, list | tuple):
        return [_spelled(value) for value in data]
    return str(data) if isinstance(data, float) and not math.isfinite(data) else data


class Pages(pagination.PageNumberPagination):
    page_size_query_param = "page_size"
    max_page_size = 1000
