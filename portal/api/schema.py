"""The parts of the OpenAPI schema that all routes share: errors and Idempotency-Key."""

from typing import Any

from drf_spectacular import openapi
from drf_spectacular.utils import OpenApiParameter

from portal.api import idempotency

_TEXT = {"type": "string"}
_PROBLEM = {
    "type": "object",
    "required": ["field", "message"],
    "properties": {
        "field": _TEXT | {"description": "A dotted path, a query key or a header; or empty."},
        "message": _TEXT,
    },
}
_ERROR = {
    "type": "object",
    "required": ["detail", "errors"],
    "properties": {
        "detail": _TEXT | {"description": "All of the problems, one on a line."},
        "errors": {"type": "array", "items": _PROBLEM},
    },
}
_ERROR_STATUSES = {
    "400": "A value is wrong. Nothing was stored.",
    "401": "There is no valid token or session.",
    "403": "You, or this token, may not do this.",
    "404": "It does not exist, or you may not see it.",
    "405": "The route does not take this method.",
    "409": "This makes no sense in the present state.",
    "413": "The body is too large.",
    "415": "The route does not take this Content-Type.",
    "422": "The Idempotency-Key was used for another request.",
    "429": "Too many requests. Wait for Retry-After seconds.",
}
_GET_STATUSES = ("400", "401", "403", "404", "405", "409", "429")
_KEY = OpenApiParameter(
    idempotency.HEADER,
    location=OpenApiParameter.HEADER,
    pattern=f"^{idempotency.KEY}$",
    description="A repeat with the same key does nothing, and gets the first reply.",
)


class AutoSchema(openapi.AutoSchema):
    def get_summary(self) -> str:
        """The description's first sentence, which the reference shows beside the route."""
        return " ".join(self.get_description().split()).partition(". ")[0].removesuffix(".")

    def get_override_parameters(self) -> list[Any]:
        view = self.view
        takes_key = (
            self.method == "POST"
            and isinstance(view, idempotency.IdempotentAPIView)
            and view.takes_key()
        )
        return [*super().get_override_parameters(), *[_KEY] * takes_key]


def add_error_responses(result: dict[str, Any], **context: object) -> dict[str, Any]:
    content = {"application/json": {"schema": {"$ref": "#/components/schemas/Error"}}}
    responses: dict[str, dict[str, Any]] = {
        status: {"description": meaning, "content": content}
        for status, meaning in _ERROR_STATUSES.items()
    }
    responses["429"]["headers"] = {"Retry-After": {"required": True, "schema": {"type": "integer"}}}
    result["components"].setdefault("schemas", {})["Error"] = _ERROR
    result["components"]["responses"] = {f"Refused{it}": responses[it] for it in responses}
    for operations in result["paths"].values():
        for method, operation in operations.items():
            for status in _GET_STATUSES if method == "get" else _ERROR_STATUSES:
                reference = {"$ref": f"#/components/responses/Refused{status}"}
                operation["responses"].setdefault(status, reference)
    return result
