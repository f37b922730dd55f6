"""Applying the revocation log to a restored database, so that revoked access stays revoked."""

import json
import secrets
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import Any

from django.apps.registry import Apps
from django.contrib.auth.hashers import is_password_usable, make_password

from experiments.models import Role
from portal.users import revocations

MARK = "revocations_mark"  # the manifest's key
FIRST_MIGRATION_WITH_LOG = ("portal", "0003_access_hold")

_ROLES = (Role.VIEWER, Role.EDITOR, Role.OWNER)  # lowest first

Entry = dict[str, Any]


@dataclass
class RevokedAccess:
    """What the backup had and the restored portal does not."""

    is_log_complete: bool  # whether the log has every revocation since the backup
    tokens: int = 0
    deactivated: list[str] = field(default_factory=list)
    passwords: list[str] = field(default_factory=list)
    memberships: int = 0  # removed, or given a lower role
    held: int = 0  # users with an `AccessHold`


def write_mark() -> str:
    """Log the start of a backup. A log that has this mark covers all the time since."""
    mark = secrets.token_hex(16)
    revocations.record(backup=mark)
    return mark


def apply_revocations(apps: Apps, manifest: dict[str, Any], *, keep_access: bool) -> RevokedAccess:
    """If the log is missing or has a gap, any access may have been revoked.

    Every token is then deleted and every user put on hold, unless `keep_access`. A backup of
    version 0.1, which kept no log, is exempt.
    """
    entries = _read_log(revocations.path())
    marks, mark = [entry.get("backup") for entry in entries], manifest.get(MARK)
    revoked = RevokedAccess(bool(mark) and mark in marks and all(entries[marks.index(mark) :]))
    distrust_all = bool(mark) and not (revoked.is_log_complete or keep_access)

    inactive = _revoke_users(apps, entries, datetime.fromisoformat(manifest["created_at"]), revoked)
    digests = {entry.get("token") for entry in entries}
    for token in _rows(apps, "experiments.Token"):
        if distrust_all or token.digest in digests or token.user_id in inactive:
            if hasattr(token, "made"):  # no cascade: each revoked token has its own entry
                token.made.update(made_by=None)
            token.delete()
            revoked.tokens += 1
    removed = {entry.get("identity") for entry in entries}
    for identity in _rows(apps, "portal.Identity"):
        if revocations.identity_key(identity) in removed:
            identity.delete()
    revoked.memberships = _revoke_memberships(apps, entries)
    _revoke_permissions(apps, entries)
    if distrust_all:
        for user in _rows(apps, "auth.User").filter(is_active=True):
            _rows(apps, "portal.AccessHold").get_or_create(user=user)
            revoked.held += 1
    return revoked


def _revoke_users(
    apps: Apps, entries: list[Entry], backup_time: datetime, revoked: RevokedAccess
) -> set[int]:
    """Remove rights and replaced passwords. Returns the ids of the users that it deactivates."""
    rights = _latest(entries, "user", "rights")
    changes = [entry for entry in entries if "password" in entry]
    replaced = {it["password"] for it in changes}
    changed_later = {it["user"] for it in changes if datetime.fromisoformat(it["at"]) > backup_time}
    inactive = set()
    for user in _rows(apps, "auth.User"):
        key = revocations.user_key(user)
        kept = rights.get(key, revocations.RIGHTS)
        fields: dict[str, Any] = {
            it: False for it in revocations.RIGHTS if getattr(user, it) and it not in kept
        }
        if "is_active" in fields:
            inactive.add(user.pk)
            revoked.deactivated.append(user.username)
        is_old = key in changed_later or revocations.password_key(user) in replaced
        if is_old and user.password and is_password_usable(user.password):
            fields["password"] = make_password(None)
            revoked.passwords.append(user.username)
        if fields:
            _rows(apps, "auth.User").filter(pk=user.pk).update(**fields)
    return inactive


def _revoke_memberships(apps: Apps, entries: list[Entry]) -> int:
    roles, count = _latest(entries, "membership", "role"), 0
    for membership in _rows(apps, "experiments.Membership").filter(project__private_to=None):
        role = roles.get(revocations.membership_key(membership), membership.role)
        if role is None:
            membership.delete()
            count += 1
        elif _ROLES.index(role) < _ROLES.index(membership.role):
            membership.role = role
            membership.save()
            count += 1
    return count


def _revoke_permissions(apps: Apps, entries: list[Entry]) -> None:
    kept = _latest(entries, "relation", "kept")
    for label, names in revocations.RELATIONS.items():
        for row in _rows(apps, label):
            for name in names:
                if (key := revocations.relation_key(row, name)) in kept:
                    related = getattr(row, name)
                    related.remove(*related.exclude(pk__in=kept[key]))


def _latest(entries: list[Entry], key: str, value: str) -> dict[str, Any]:
    return {entry[key]: entry[value] for entry in entries if value in entry}


def _rows(apps: Apps, label: str) -> Any:
    return apps.get_model(label)._base_manager.all()


def _read_log(path: Path) -> list[Entry]:
    """A torn line gives an empty entry."""
    lines = path.read_bytes().split(b"\n") if path.exists() else []
    return [_parse_entry(line) for line in lines if line.strip()]


def _parse_entry(line: bytes) -> Entry:
    try:
        return dict(json.loads(line))
    except (ValueError, TypeError):
        return {}
