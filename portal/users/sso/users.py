"""Finding or creating the user for verified claims."""

import itertools
import re
from typing import Any

from django.conf import settings
from django.contrib.auth.models import User
from django.core.exceptions import ValidationError
from django.core.validators import validate_email
from django.db import IntegrityError, transaction

from portal.models import AccessHold, Identity
from portal.users.sso import ProviderError, SignInRefused


def user_for(claims: dict[str, Any]) -> User:
    subject = claims["sub"]
    if not (0 < len(subject) <= 255 and subject.isprintable()):
        raise ProviderError("The token's subject is not 1 to 255 printable characters.")
    require_admitted(claims)
    known = User.objects.filter(identities__issuer=claims["iss"], identities__subject=subject)
    try:
        user = known.first() or _create(claims)
    except IntegrityError:  # another request has just taken the identity, or the name
        user = known.first() or _create(claims)
    if not user.is_active:
        raise SignInRefused("Your user on this portal has been deactivated. Ask its administrator.")
    if AccessHold.objects.filter(user=user).exists():
        raise SignInRefused(AccessHold.MESSAGE)
    return user


def require_admitted(claims: dict[str, Any]) -> None:
    rules = settings.OIDC_REQUIRE
    if rules and not any(value in _values(claims, name) for name, value in rules):
        raise SignInRefused(
            "You are not in a group that may use this portal. Ask its administrator."
        )


def has_required_claims(claims: dict[str, Any]) -> bool:
    """Whether the claims that the rule names are present. Some are in the ID token alone."""
    names = [name for name, _ in settings.OIDC_REQUIRE]
    return not names or any(it in claims or it.partition(".")[0] in claims for it in names)


def _values(claims: dict[str, Any], name: str) -> list[str]:
    """`a.b` is the claim of that name, or else `b` inside `a`."""
    found: Any = claims
    for key in [name] if name in claims else name.split("."):
        found = found.get(key) if isinstance(found, dict) else None
    values = found if isinstance(found, list) else [found]
    return [str(it).lower() if isinstance(it, bool) else str(it) for it in values if it is not None]


@transaction.atomic
def _create(claims: dict[str, Any]) -> User:
    user = User.objects.create_user(
        _unused_username(_text(claims, "preferred_username") or _text(claims, "email")),
        _email(claims),
        first_name=_text(claims, "given_name")[:150],
        last_name=_text(claims, "family_name")[:150],
    )
    Identity.objects.create(user=user, issuer=claims["iss"], subject=claims["sub"])
    return user


def _text(claims: dict[str, Any], name: str) -> str:
    value = claims.get(name)
    return "".join(filter(str.isprintable, value)) if isinstance(value, str) else ""


def _unused_username(preferred: str) -> str:
    stem = re.sub(r"[^A-Za-z0-9_.-]", "", preferred.partition("@")[0]).lstrip(".-")[:60] or "user"
    names = itertools.chain([stem], (f"{stem}-{n}" for n in itertools.count(2)))
    return next(name for name in names if not User.objects.filter(username__iexact=name).exists())


def _email(claims: dict[str, Any]) -> str:
    email = _text(claims, "email")
    try:
        validate_email(email)
    except ValidationError:
        return ""
    return "" if len(email) > 254 or "false" in _values(claims, "email_verified") else email
