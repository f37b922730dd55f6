"""Sessions and tokens last only while the provider goes on confirming their user."""

import logging
from collections.abc import Callable
from datetime import timedelta
from typing import Any

from celery import shared_task
from django.conf import settings
from django.contrib.auth import logout
from django.contrib.auth.models import User
from django.db import close_old_connections
from django.http import HttpRequest, HttpResponse
from django.utils import timezone

from clusters import encryption
from clusters.errors import LoginRefused
from portal.models import Identity
from portal.users.sso import SIGNED_IN_BY, ProviderError, SignInRefused, provider, users

MAX_FAILURES = 5  # in a row, after which the provider counts as down until the next round

View = Callable[[HttpRequest], HttpResponse]

log = logging.getLogger(__name__)


def confirm(claims: provider.Claims, answer: provider.Claims) -> None:
    """Record a sign-in. `answer` is the token endpoint's response."""
    identity = Identity.objects.filter(issuer=claims["iss"], subject=claims["sub"])
    identity.update(confirmed_at=timezone.now(), **_refresh_fields(answer))


def token_suspension_reason(user: User) -> str:
    """Why the user's API tokens are suspended, if they are. A password needs no provider."""
    if settings.OIDC_ISSUER and not _has_password(user) and _is_confirmation_expired(user):
        return (
            f"The token is suspended, as {settings.OIDC_NAME} no longer confirms its user. "
            "Sign in to the portal in a browser, and it works again."
        )
    return ""


def session_expiry_middleware(respond: View) -> View:
    def middleware(request: HttpRequest) -> HttpResponse:
        if settings.OIDC_ISSUER and isinstance(user := request.user, User):
            way = request.session.get(SIGNED_IN_BY, "" if _has_password(user) else "provider")
            if way == "provider" and _is_confirmation_expired(user):
                logout(request)
        return respond(request)

    return middleware


@shared_task(name="recheck-identities")
def recheck_all() -> None:
    close_old_connections()
    recheck()


def recheck() -> None:
    """Ask the provider about everybody for whom it has given a refresh token."""
    usable = Identity.objects.filter(issuer=settings.OIDC_ISSUER, user__is_active=True)
    usable = usable.exclude(encrypted_refresh_token="")
    failures = 0
    for pk in list(usable.order_by("?").values_list("pk", flat=True)):
        # An expired refresh token would be refused, which says nothing about its user.
        soon = timezone.now() + timedelta(minutes=1)
        if identity := usable.filter(pk=pk).exclude(refresh_expires_at__lt=soon).first():
            try:
                _recheck(identity)
                failures = 0
            except (*provider.ERRORS, LoginRefused) as error:
                log.warning("The provider could not be asked about %s: %s", identity.user, error)
                if (failures := failures + 1) == MAX_FAILURES:
                    return


def _recheck(identity: Identity) -> None:
    token = identity.encrypted_refresh_token
    row = Identity.objects.filter(pk=identity.pk)
    client = provider.OIDCClient()
    try:
        answer = client.refresh(encryption.decrypt(token))
        if answer.get("refresh_token"):  # it replaces the old one, whatever fails below
            fields = _refresh_fields(answer)
            row.filter(encrypted_refresh_token=token).update(**fields)
            token = fields["encrypted_refresh_token"]
        claims = client.refreshed_claims(answer, identity.subject)
        if not (answer.get("id_token") or users.has_required_claims(claims)):
            raise ProviderError("Its answer lacks the claims that QBOARD_OIDC_REQUIRE names.")
        users.require_admitted(claims)
    except SignInRefused as refusal:
        log.info("The provider no longer confirms %s: %s", identity.user, refusal)
        # If the user has signed in meanwhile, the token differs and that sign-in stands.
        row.filter(encrypted_refresh_token=token).update(confirmed_at=None, **_refresh_fields({}))
    else:
        row.filter(encrypted_refresh_token=token).update(confirmed_at=timezone.now())


def _refresh_fields(answer: provider.Claims) -> dict[str, Any]:
    token, seconds = answer.get("refresh_token"), answer.get("refresh_expires_in")
    expires_at = None
    if isinstance(seconds, int) and 0 < seconds < 10**9:  # Keycloak sends it; 0 means no expiry
        expires_at = timezone.now() + timedelta(seconds=seconds)
    return {
        "encrypted_refresh_token": encryption.encrypt(str(token)) if token else "",
        "refresh_expires_at": expires_at,
    }


def _has_password(user: User) -> bool:
    return bool(user.password) and user.has_usable_password()


def _is_confirmation_expired(user: User) -> bool:
    times = list(Identity.objects.filter(user=user).values_list("confirmed_at", flat=True))
    oldest = timezone.now() - settings.OIDC_MAX_AGE
    return bool(times) and not any(at and at > oldest for at in times)
