"""Issuing and recognising API tokens."""

import hashlib
import secrets
from contextlib import suppress
from datetime import datetime, timedelta

from django.contrib.auth.models import User
from django.core.exceptions import ValidationError
from django.db import OperationalError, transaction
from django.utils import timezone

from experiments.models.api import Token

MAX_LIFETIME = timedelta(days=36525)  # dates near the year 9999 overflow in some time zones
LAST_USED_PRECISION = timedelta(minutes=5)


def issue(
    user: User,
    name: str,
    *,
    read_only: bool = False,
    expires_at: datetime | None = None,
    by: Token | None = None,
) -> tuple[Token, str]:
    """A new token and its secret. It gets no more rights or time than the token `by` has."""
    if by:
        limit = by.expires_at
        read_only, expires_at = read_only or by.read_only, expires_at or limit
        if limit and expires_at and expires_at > limit:
            why = f"A token cannot outlive the one that makes it, which ends {limit.isoformat()}."
            raise ValidationError({"expires_at": why})
    if expires_at and not timedelta() < expires_at - timezone.now() < MAX_LIFETIME:
        raise ValidationError({"expires_at": "Give a time in the next hundred years."})
    secret = secrets.token_hex(32)
    token = Token.objects.create(
        user=user,
        name=name,
        digest=_digest(secret),
        read_only=read_only,
        expires_at=expires_at,
        made_by=by,
    )
    return token, secret


def find(secret: str) -> Token | None:
    """The token of an active user. It may have expired."""
    usable = Token.objects.filter(user__is_active=True).select_related("user")
    return usable.filter(digest=_digest(secret)).first()


@transaction.atomic
def revoke(token: Token, by: Token | None = None) -> int:
    """Delete a token and the tokens made with it. Returns how many were deleted.

    If `by` is this token or a descendant, the descendants stay: a program is rotating its token.
    """
    while by and by != token:
        by = by.made_by
    if by:
        token.made.update(made_by=token.made_by)
    return token.delete()[0]


def mark_own_password_change(user: User) -> None:
    """Keep the user's tokens when a new password is saved through this object."""
    user.chooses_own_password = True  # type: ignore[attr-defined]


def revoke_on_password_reset(user: User) -> None:
    """A reset, by whatever route, also ends the tokens that were made with the old password."""
    if not getattr(user, "chooses_own_password", False):
        Token.objects.filter(user=user).delete()


def note_use(token: Token) -> None:
    """Update `last_used_at` every few minutes at most, so that most requests write nothing."""
    now = timezone.now()
    if token.last_used_at is None or token.last_used_at < now - LAST_USED_PRECISION:
        token.last_used_at = now
        with suppress(OperationalError):  # reading must still work when the disk is full
            Token.objects.filter(pk=token.pk).update(last_used_at=now)


def _digest(secret: str) -> str:
    """A secret has 256 random bits, so a fast hash with no salt is enough."""
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()
