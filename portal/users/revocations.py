"""The revocation log: each loss of access, kept outside the database for a restore to apply.

The log is the file `revocations` in QBOARD_HOME, with one JSON object a line. It has no secret.
"""

import hashlib
import json
import logging
import os
from pathlib import Path
from typing import Any

from django.conf import settings
from django.contrib.auth.models import Group, User
from django.db.models.signals import m2m_changed, post_delete, post_save, pre_save
from django.dispatch import receiver
from django.utils import timezone

from experiments.models import Membership
from experiments.models.api import Token
from portal.models import Identity, SignInLink
from portal.users import tokens

RIGHTS = ("is_active", "is_staff", "is_superuser")
RELATIONS = {"auth.User": ("groups", "user_permissions"), "auth.Group": ("permissions",)}

log = logging.getLogger(__name__)


def path() -> Path:
    return Path(settings.HOME, "revocations")


def record(**entry: object) -> None:
    """Called before the change is committed, so that no crash leaves a change unrecorded."""
    line = json.dumps(entry | {"at": timezone.now().isoformat()})
    try:
        with open(os.open(path(), os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600), "w") as file:
            file.write(f"\n{line}")  # the newline comes first, so a torn line spoils no other
            file.flush()
            os.fsync(file.fileno())
    except OSError as error:
        # The revocation must still happen, and a restore must not trust a log with a gap.
        log.error("%s cannot be written, and is removed: %s", path(), error)
        path().unlink(missing_ok=True)


def user_key(user: Any) -> str:
    """A name can change, and an id alone can be another user's after a restore."""
    return f"{user.pk} {user.date_joined.timestamp():.6f}"


def identity_key(identity: Any) -> str:
    return f"{identity.pk} {identity.user_id} {identity.issuer} {identity.subject}"


def password_key(user: Any) -> str:
    return hashlib.sha256(user.password.encode()).hexdigest()


def membership_key(membership: Any) -> str:
    return f"{membership.project_id} {membership.user_id}"


def relation_key(row: Any, name: str) -> str:
    return f"{row._meta.label} {row.pk} {name}"


@receiver(post_save, sender=Membership)
def _membership_saved(instance: Membership, **kwargs: Any) -> None:
    """Also when it is new, so that it replaces an earlier entry for a removal."""
    if not instance.project.is_private:
        record(membership=membership_key(instance), role=instance.role)


@receiver(pre_save, sender=Membership)
def _membership_saving(instance: Membership, **kwargs: Any) -> None:
    """The admin's form can give a row to another user, which removes the first."""
    old = instance.pk and Membership.objects.filter(pk=instance.pk).first()
    if old and membership_key(old) != membership_key(instance):
        _membership_deleted(old)


@receiver(post_delete, sender=Membership)
def _membership_deleted(instance: Membership, **kwargs: Any) -> None:
    record(membership=membership_key(instance), role=None)


@receiver(m2m_changed, sender=User.groups.through)
@receiver(m2m_changed, sender=User.user_permissions.through)
@receiver(m2m_changed, sender=Group.permissions.through)
def _permissions_changed(instance: User | Group, action: str, **kwargs: Any) -> None:
    if action.startswith("post_"):
        for name in RELATIONS.get(instance._meta.label, ()):
            kept = list(getattr(instance, name).values_list("pk", flat=True))
            record(relation=relation_key(instance, name), kept=kept)


@receiver(post_delete, sender=Group)
def _group_deleted(instance: Group, **kwargs: Any) -> None:
    record(relation=relation_key(instance, "permissions"), kept=[])


@receiver(post_delete, sender=Token)
def _token_deleted(instance: Token, **kwargs: Any) -> None:
    record(token=instance.digest)


@receiver(post_delete, sender=Identity)
def _identity_deleted(instance: Identity, **kwargs: Any) -> None:
    record(identity=identity_key(instance))


@receiver(post_delete, sender=User)
def _user_deleted(instance: User, **kwargs: Any) -> None:
    record(user=user_key(instance), rights=[])


@receiver(pre_save, sender=User)
def _user_saving(instance: User, update_fields: frozenset[str] | None, **kwargs: Any) -> None:
    saved = {it for it in (*RIGHTS, "password") if update_fields is None or it in update_fields}
    if not (saved and instance.pk and (old := User.objects.filter(pk=instance.pk).first())):
        return
    changed = {it for it in saved if getattr(instance, it) != getattr(old, it)}
    if changed - {"password"}:
        rights = [it for it in RIGHTS if getattr(instance if it in changed else old, it)]
        record(user=user_key(old), rights=rights)
    # At a sign-in Django may store a stronger hash of the same password. It saves that alone.
    is_rehash = saved == {"password"} and getattr(instance, "_password", None) is None
    if "password" in changed and not (is_rehash and instance.has_usable_password()):
        record(user=user_key(old), password=password_key(old))
        SignInLink.objects.filter(user=old).delete()
        tokens.revoke_on_password_reset(instance)
    elif "is_active" in changed:
        SignInLink.objects.filter(user=old).delete()
