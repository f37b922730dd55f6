"""The sign-in form, and one-time links, so that a new portal needs no default password."""

import hashlib
import secrets
from datetime import timedelta
from typing import Any

from django.conf import settings
from django.contrib import messages
from django.contrib.auth import login
from django.contrib.auth.decorators import login_not_required
from django.contrib.auth.forms import AuthenticationForm
from django.contrib.auth.models import User
from django.contrib.auth.views import LoginView
from django.core.exceptions import ValidationError
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import get_script_prefix, reverse
from django.utils import timezone
from django.views.decorators.http import require_GET

from portal.models import AccessHold, SignInLink
from portal.users import lockout
from portal.users.sso import SIGNED_IN_BY

LIFETIME = timedelta(hours=24)


class SignInForm(AuthenticationForm):
    def confirm_login_allowed(self, user: Any) -> None:
        super().confirm_login_allowed(user)
        if AccessHold.objects.filter(user=user).exists():
            raise ValidationError(AccessHold.MESSAGE)


class PasswordSignInView(LoginView):
    authentication_form = SignInForm

    def get_context_data(self, **kwargs: Any) -> dict[str, Any]:
        provider = settings.OIDC_NAME if settings.OIDC_ISSUER else ""
        return super().get_context_data(provider=provider, **kwargs)


def _digest(secret: str) -> str:
    return hashlib.sha256(secret.encode()).hexdigest()


def make_link(user: User, portal_url: str) -> str:
    """A new link, which replaces the user's earlier ones."""
    secret = secrets.token_urlsafe(32)
    SignInLink.objects.filter(user=user).delete()
    SignInLink.objects.create(
        digest=_digest(secret), user=user, expires_at=timezone.now() + LIFETIME
    )
    return absolute(reverse("sign-in-link", args=[secret]), portal_url)


def absolute(path: str, portal_url: str) -> str:
    return f"{portal_url}/{path.removeprefix(get_script_prefix())}"


@login_not_required
@require_GET
def follow_link(request: HttpRequest, secret: str) -> HttpResponse:
    links = SignInLink.objects.filter(digest=_digest(secret), expires_at__gt=timezone.now())
    link = links.filter(user__is_active=True).first()
    if link and links.delete()[0]:  # of two requests at once, only one deletes it
        login(request, link.user, "django.contrib.auth.backends.ModelBackend")
        request.session[SIGNED_IN_BY] = "link"
    elif not request.user.is_authenticated:
        lockout.record_failure(request, lockout.LINK)
        messages.error(
            request,
            "That sign-in link has been used or has expired. On the portal's machine, "
            "`qboard admin NAME` prints a new one.",
        )
        return redirect("login")
    return redirect("home")
