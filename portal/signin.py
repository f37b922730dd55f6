"""One-time sign-in links, so that a new portal needs no default password."""

import hashlib
import secrets
from datetime import timedelta

from django.contrib import messages
from django.contrib.auth import login
from django.contrib.auth.decorators import login_not_required
from django.contrib.auth.models import User
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import reverse
from django.utils import timezone
from django.views.decorators.http import require_GET

from portal.models import SignInLink

LIFETIME = timedelta(hours=24)


def _digest(secret: str) -> str:
    return hashlib.sha256(secret.encode()).hexdigest()


def make_link(user: User) -> str:
    """The path of a new link, which replaces the user's earlier ones."""
    secret = secrets.token_urlsafe(32)
    SignInLink.objects.filter(user=user).delete()
    SignInLink.objects.create(
        digest=_digest(secret), user=user, expires_at=timezone.now() + LIFETIME
    )
    return reverse("sign-in-link", args=[secret])


@login_not_required
@require_GET
def follow_link(request: HttpRequest, secret: str) -> HttpResponse:
    links = SignInLink.objects.filter(digest=_digest(secret), expires_at__gt=timezone.now())
    link = links.filter(user__is_active=True).first()
    if link and links.delete()[0]:  # of two requests at once, only one deletes it
        login(request, link.user, "django.contrib.auth.backends.ModelBackend")
    elif not request.user.is_authenticated:
        messages.error(
            request,
            "That sign-in link has been used or has expired. `qboard serve` prints a new one "
            "each time it starts.",
        )
        return redirect("login")
    return redirect("home")
