"""Bearer tokens and sessions. The REST framework's settings load this module."""

from typing import Any

from django.conf import settings
from django.contrib.auth.models import User
from django.utils.module_loading import import_string
from drf_spectacular.authentication import SessionScheme
from drf_spectacular.extensions import OpenApiAuthenticationExtension
from rest_framework.authentication import BaseAuthentication, SessionAuthentication
from rest_framework.exceptions import AuthenticationFailed, PermissionDenied
from rest_framework.permissions import SAFE_METHODS
from rest_framework.request import Request

from experiments.models.api import Token
from portal.users import throttling, tokens


class TokenAuthentication(BaseAuthentication):
    def authenticate(self, request: Any) -> tuple[User, Token] | None:
        scheme, _, secret = request.headers.get("Authorization", "").partition(" ")
        if scheme.lower() != "bearer":
            return None
        token = tokens.find(secret.strip())
        if token is None or token.expired:
            throttling.count_failure(request)
            why = "has expired" if token else "is wrong, or was revoked"
            raise AuthenticationFailed(f"The token {why}.")
        if refusal := import_string(settings.API_TOKEN_SUSPENSION_CHECK)(token.user):
            raise AuthenticationFailed(refusal)
        tokens.note_use(token)
        return token.user, token

    def authenticate_header(self, request: Request) -> str:
        return "Bearer"


class ScopedTokenAuthentication(TokenAuthentication):
    """Refuses writes with a read-only token here, since views can replace permission classes."""

    def authenticate(self, request: Any) -> tuple[User, Token] | None:
        found = super().authenticate(request)
        if (
            found
            and found[1].read_only
            and not is_read_request(request.parser_context["view"], request)
        ):
            raise PermissionDenied("This token is read-only.")
        return found


def is_read_only(request: Request) -> bool:
    """Such a token gets no `env` value, since one may be a credential that can write."""
    return isinstance(request.auth, Token) and request.auth.read_only


def is_read_request(view: object, request: Request) -> bool:
    return request.method in SAFE_METHODS or action_name(view) in getattr(view, "read_actions", ())


def action_name(view: Any) -> str:
    """A viewset's action, or another view's method."""
    return str(getattr(view, "action", None) or view.request.method.lower())


class CookieAuthentication(SessionAuthentication):
    def enforce_csrf(self, request: Request) -> None:
        # With DRF's request the check would parse the body, which can be read only once.
        super().enforce_csrf(request._request)  # type: ignore[arg-type]


class CookieScheme(SessionScheme):  # type: ignore[no-untyped-call]
    target_class = f"{__name__}.{CookieAuthentication.__name__}"


class BearerTokenScheme(OpenApiAuthenticationExtension):  # type: ignore[no-untyped-call]
    target_class = ScopedTokenAuthentication
    name = "token"

    def get_security_definition(self, auto_schema: object) -> dict[str, str]:
        return {"type": "http", "scheme": "bearer"}
