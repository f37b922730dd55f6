"""Every refusal has one shape: `{"detail": text, "errors": [{"field", "message"}]}`."""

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

_WHOLE = ("non_field_errors", NON_FIELD_ERRORS)
_HEADERS = {401: "Authorization", 415: "Content-Type"}


class Conflict(exceptions.APIException):
    status_code = 409


def handle(error: Exception, context: dict[str, Any]) -> Response | None:
    if isinstance(error, SpecError):
        return refusal(400, error.problems)
    if isinstance(error, exceptions.ValidationError | ValidationError):
        return refusal(400, _problems(serializers.as_serializer_error(error)))
    if isinstance(error, ActionError):
        return refusal(409, [Problem("", str(error))])
    if isinstance(error, RequestDataTooBig):
        return refusal(413, [Problem("", "The request's body is too large.")])
    if isinstance(error, RecursionError):
        return refusal(400, [Problem("", "The request's body is nested too deeply.")])
    if isinstance(error, SuspiciousOperation | UnreadablePostError):
        return refusal(400, [Problem("", str(error))])
    if response := views.exception_handler(error, context):
        status, said = response.status_code, response.data
        said = said.get("detail", said) if isinstance(said, dict) else said
        response.data = refusal(status, _problems(said, _HEADERS.get(status, ""))).data
    return response


def refusal(status: int, problems: list[Problem]) -> Response:
    errors = [{"field": problem.field, "message": problem.message} for problem in problems]
    return Response({"detail": "\n".join(map(str, problems)), "errors": errors}, status)


def _problems(detail: object, field: str = "") -> list[Problem]:
    if isinstance(detail, dict):
        return [found for key, it in detail.items() for found in _problems(it, _below(field, key))]
    if isinstance(detail, list):
        return [found for item in detail for found in _problems(item, field)]
    return [Problem(field, str(detail))]


def _below(field: str, key: object) -> str:
    if not isinstance(key, str) or key in _WHOLE:  # a list's items go by the list's name
        return field
    return f"{field}.{key}" if field else key
