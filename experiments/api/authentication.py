"""Bearer tokens and sessions. The REST framework's settings load this module."""

from typing import Any

from drf_spectacular.authentication import SessionScheme
from drf_spectacular.extensions import OpenApiAuthenticationExtension
from knox.auth import TokenAuthentication
from rest_framework.authentication import SessionAuthentication
from rest_framework.exceptions import AuthenticationFailed
from rest_framework.request import Request


class BearerToken(TokenAuthentication):  # type: ignore[misc]
    def authenticate_credentials(self, token: bytes) -> Any:
        if not token.isalnum():  # knox fails on bytes that are not UTF-8, and PostgreSQL on NUL
            raise AuthenticationFailed("Invalid token.")
        return super().authenticate_credentials(token)


class Session(SessionAuthentication):
    def enforce_csrf(self, request: Request) -> None:
        # Given the framework's request, the check would parse the body, and use it up.
        super().enforce_csrf(request._request)  # type: ignore[arg-type]


class CookieScheme(SessionScheme):  # type: ignore[no-untyped-call]
    target_class = f"{__name__}.Session"


class BearerTokenScheme(OpenApiAuthenticationExtension):  # type: ignore[no-untyped-call]
    target_class = BearerToken
    name = "token"

    def get_security_definition(self, auto_schema: object) -> dict[str, str]:
        return {"type": "http", "scheme": "bearer"}
