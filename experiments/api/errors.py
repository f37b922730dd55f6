"""Every refusal has one shape: `{"detail": text, "errors": [{"field", "message"}]}`."""

from typing import Any

from django.core.exceptions import RequestDataTooBig, SuspiciousOperation
from rest_framework import exceptions, views
from rest_framework.response import Response

from experiments.actions import ActionError
from experiments.spec import Problem, SpecError


def handle(error: Exception, context: dict[str, Any]) -> Response | None:
    if isinstance(error, SpecError):
        return _refusal(400, error.problems)
    if isinstance(error, exceptions.ValidationError):
        return _refusal(400, _problems(error.detail))
    if isinstance(error, ActionError):
        return _refusal(409, [Problem("", str(error))])
    if isinstance(error, RequestDataTooBig):
        return _refusal(413, [Problem("", "The request's body is too large.")])
    if isinstance(error, RecursionError):
        return _refusal(400, [Problem("", "The request's body is nested too deeply.")])
    if isinstance(error, SuspiciousOperation):
        return _refusal(400, [Problem("", str(error))])
    if response := views.exception_handler(error, context):
        response.data = _refusal(response.status_code, _problems(response.data["detail"])).data
    return response


def _refusal(status: int, problems: list[Problem]) -> Response:
    errors = [{"field": problem.field, "message": problem.message} for problem in problems]
    return Response({"detail": "\n".join(map(str, problems)), "errors": errors}, status)


def _problems(detail: object, field: str = "") -> list[Problem]:
    if isinstance(detail, dict):
        named = {"" if key == "non_field_errors" else key: it for key, it in detail.items()}
        return [found for key, it in named.items() for found in _problems(it, field or key)]
    if isinstance(detail, list):
        return [found for item in detail for found in _problems(item, field)]
    return [Problem(field, str(detail))]
