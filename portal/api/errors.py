"""Every error response has one shape: `{"detail": text, "errors": [{"field", "message"}]}`."""

from typing import Any

from django.core.exceptions import (
    NON_FIELD_ERRORS,
    RequestDataTooBig,
    SuspiciousOperation,
    ValidationError,
)
from django.http import UnreadablePostError
from rest_framework import exceptions, serializers, views
from rest_framework.response import Response

from experiments.errors import ActionError
from experiments.spec import Problem, SpecError

_NON_FIELD_KEYS = ("non_field_errors", NON_FIELD_ERRORS)
_HEADERS = {401: "Authorization", 415: "Content-Type"}


class Conflict(exceptions.APIException):
    status_code = 409


def exception_handler(error: Exception, context: dict[str, Any]) -> Response | None:
    if isinstance(error, SpecError):
        return error_response(400, error.problems)
    if isinstance(error, exceptions.ValidationError | ValidationError):
        return error_response(400, _problems(serializers.as_serializer_error(error)))
    if isinstance(error, ActionError):
        return error_response(409, [Problem("", str(error))])
    if isinstance(error, RequestDataTooBig):
        return error_response(413, [Problem("", "The request's body is too large.")])
    if isinstance(error, RecursionError):
        return error_response(400, [Problem("", "The request's body is nested too deeply.")])
    if isinstance(error, SuspiciousOperation | UnreadablePostError):
        return error_response(400, [Problem("", str(error))])
    if response := views.exception_handler(error, context):
        status, detail = response.status_code, response.data
        detail = detail.get("detail", detail) if isinstance(detail, dict) else detail
        response.data = error_response(status, _problems(detail, _HEADERS.get(status, ""))).data
    return response


def error_response(status: int, problems: list[Problem]) -> Response:
    errors = [{"field": problem.field, "message": problem.message} for problem in problems]
    return Response({"detail": "\n".join(map(str, problems)), "errors": errors}, status)


def _problems(detail: object, field: str = "") -> list[Problem]:
    if isinstance(detail, dict):
        return [
            found for key, it in detail.items() for found in _problems(it, _field_path(field, key))
        ]
    if isinstance(detail, list):
        return [found for item in detail for found in _problems(item, field)]
    return [Problem(field, str(detail))]


def _field_path(field: str, key: object) -> str:
    if not isinstance(key, str) or key in _NON_FIELD_KEYS:  # a list's items use the list's name
        return field
    return f"{field}.{key}" if field else key
