"""The user of a request."""

from typing import cast

from django.contrib.auth.models import User
from django.http import HttpRequest


def current_user(request: HttpRequest) -> User:
    return cast(User, request.user)  # LoginRequiredMiddleware has let nobody else through
