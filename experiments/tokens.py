"""Issuing, listing and revoking API tokens."""

from datetime import datetime, timedelta

from django.contrib.auth.models import User
from django.core.exceptions import ValidationError
from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone
from knox.models import AuthToken

from experiments.models.api import Token

MAX_TOKENS = 100
USE_PRECISION = timedelta(minutes=5)


def of(user: User) -> QuerySet[Token]:
    """Those that still work."""
    own = Token.objects.filter(key__user_id=user.pk).select_related("key")
    return own.exclude(key__expiry__lt=timezone.now())


@transaction.atomic
def issue(
    user: User,
    name: str,
    *,
    read_only: bool = False,
    expires_at: datetime | None = None,
    by: Token | None = None,
) -> tuple[Token, str]:
    """A new token and its secret, which is kept nowhere. It never outranks or outlives `by`."""
    if by:
        limit = by.key.expiry
        read_only, expires_at = read_only or by.read_only, expires_at or limit
        if limit and expires_at and expires_at > limit:
            why = f"A token cannot outlive the one that makes it, which ends {limit.isoformat()}."
            raise ValidationError({"expires_at": why})
    if expires_at and expires_at <= timezone.now():
        raise ValidationError({"expires_at": "This is in the past."})
    key, secret = AuthToken.objects.create(user)
    key.expiry = expires_at
    key.save(update_fields=["expiry"])
    token = key.token
    token.name, token.read_only = name, read_only
    token.save()
    return token, secret


def check_room(user: User) -> None:
    """Authentication reads all of a user's tokens, so their number is bounded."""
    if of(user).count() >= MAX_TOKENS:
        raise ValidationError(f"You have {MAX_TOKENS} tokens. Revoke one first.")


def revoke(token: Token) -> None:
    token.key.delete()


def note_use(token: Token) -> None:
    """Coarsely, so that most requests write nothing."""
    now = timezone.now()
    if token.last_used_at is None or token.last_used_at < now - USE_PRECISION:
        token.last_used_at = now
        Token.objects.filter(pk=token.pk).update(last_used_at=now)
