"""Keeping a restore from giving back access that was ended after the backup."""

import json
import secrets
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import Any

from django.apps.registry import Apps
from django.contrib.auth.hashers import is_password_usable, make_password

from portal.users import revocations

MARK = "revocations_mark"  # in the manifest
RECORDED_SINCE = ("portal", "0002_identity_confirmation")


@dataclass
class Ended:
    """What a restore took out of the backup."""

    is_known: bool  # whether the record has every revocation since the backup
    tokens: int = 0
    deactivated: list[str] = field(default_factory=list)
    passwords: list[str] = field(default_factory=list)


def mark() -> str:
    """A record that has a backup's mark has been kept since that backup began."""
    name = secrets.token_hex(16)
    revocations.record(backup=name)
    return name


def end_revoked(apps: Apps, manifest: dict[str, Any], *, keep_tokens: bool) -> Ended:
    """Without a whole record every token ends, unless the backup's release kept no record."""
    entries = _read(revocations.path())
    marks = [entry and entry.get("backup", "") for entry in entries]
    name = manifest.get(MARK)
    ended = Ended(is_known=bool(name) and name in marks and all(entries[marks.index(name) :]))
    ends_all = bool(name) and not (ended.is_known or keep_tokens)

    users = _end_rights(apps, entries, datetime.fromisoformat(manifest["created_at"]), ended)
    revoked = {entry.get("token") for entry in entries}
    for token in apps.get_model("experiments.Token")._base_manager.all():
        if ends_all or token.digest in revoked or token.user_id in users:
            if hasattr(token, "made"):  # those that ended with it are in the record themselves
                token.made.update(made_by=None)
            token.delete()
            ended.tokens += 1
    removed = {entry.get("identity") for entry in entries}
    for identity in apps.get_model("portal.Identity")._base_manager.all():
        if revocations.identity_key(identity) in removed:
            identity.delete()
    return ended


def _end_rights(
    apps: Apps, entries: list[dict[str, Any]], made_at: datetime, ended: Ended
) -> set[int]:
    """Rights are only taken away. Returns the ids of the users who are deactivated."""
    rights = {entry["user"]: entry["rights"] for entry in entries if "rights" in entry}
    changes = [entry for entry in entries if "password" in entry]
    replaced = {it["password"] for it in changes}
    changed_later = {it["user"] for it in changes if datetime.fromisoformat(it["at"]) > made_at}
    inactive = set()
    for user in apps.get_model("auth.User")._base_manager.all():
        key = revocations.user_key(user)
        kept = rights.get(key, revocations.RIGHTS)
        changed = {it: False for it in revocations.RIGHTS if getattr(user, it) and it not in kept}
        fields: dict[str, Any] = dict(changed)
        if "is_active" in changed:
            inactive.add(user.pk)
            ended.deactivated.append(user.username)
        is_old = key in changed_later or revocations.password_key(user) in replaced
        if is_old and user.password and is_password_usable(user.password):
            fields["password"] = make_password(None)
            ended.passwords.append(user.username)
        if fields:
            type(user)._base_manager.filter(pk=user.pk).update(**fields)
    return inactive


def _read(path: Path) -> list[dict[str, Any]]:
    """A line that was cut short gives an empty entry."""
    lines = path.read_bytes().split(b"\n") if path.exists() else []
    return [_entry(line) for line in lines if line.strip()]


def _entry(line: bytes) -> dict[str, Any]:
    try:
        return dict(json.loads(line))
    except (ValueError, TypeError):
        return {}
