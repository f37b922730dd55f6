"""Access that was ended stays ended: after a password reset, and after a restore."""

import json

import pytest
from django.contrib.auth.hashers import make_password
from django.contrib.auth.management.commands import changepassword
from django.contrib.auth.models import Group, Permission, User
from django.contrib.contenttypes.models import ContentType
from django.core.management import call_command
from django.test import Client

from experiments.models import Membership, Project
from portal.backup import access, create, restore
from portal.models import AccessHold, Identity, SignInLink
from portal.users import revocations, signin, tokens
from tests.clusters.pages import client_of
from tests.portal.backup.test_backup import contents, empty, rewrite

pytestmark = pytest.mark.django_db(transaction=True)

OLD, NEW = "seven green lanterns", "eight blue lanterns"


@pytest.fixture
def ada(owner, settings, tmp_path):
    settings.HOME = tmp_path
    return User.objects.create_user("ada", password=OLD)


def works(secret):
    return (
        Client(headers={"Authorization": f"Bearer {secret}"}).get("/api/v1/me/").status_code == 200
    )


def signs_in(name):
    return Client().post("/login/", {"username": name, "password": OLD}).status_code == 302


def restored(path, **options):
    empty()
    return restore.read(path, without_key=False, **options)["revoked"]


@pytest.mark.parametrize("way", ["admin panel", "disabled", "command"])
def test_a_password_reset_ends_tokens_sessions_and_links(ada, owner, monkeypatch, way):
    secret, others = tokens.issue(ada, "ci")[1], tokens.issue(owner, "ci")[1]
    session = client_of(ada)
    signin.make_link(ada, "")
    if way == "command":
        monkeypatch.setattr(changepassword.getpass, "getpass", lambda prompt: NEW)
        call_command("changepassword", "ada")
    else:
        form = {"password1": NEW, "password2": NEW, "usable_password": "true"}
        if way == "disabled":
            form = {"usable_password": "false", "unset-password": "1"}
        client_of(owner).post(f"/admin/auth/user/{ada.pk}/password/", form)
    assert (works(secret), works(others), SignInLink.objects.count()) == (False, True, 0)
    assert session.get("/api/v1/me/").status_code == 401


@pytest.mark.parametrize("page", ["/password/", "/admin/password_change/"])
def test_choosing_ones_own_password_keeps_ones_tokens(ada, page):
    User.objects.update(is_staff=True)
    secret = tokens.issue(ada, "ci")[1]
    client_of(ada).post(page, {"old_password": OLD, "new_password1": NEW, "new_password2": NEW})
    assert User.objects.get(pk=ada.pk).check_password(NEW)
    assert works(secret)


def test_a_stronger_hash_of_the_same_password_is_no_reset(ada):
    User.objects.filter(pk=ada.pk).update(password=(weak := make_password(OLD, salt="short")))
    secret = tokens.issue(ada, "ci")[1]
    assert User.objects.get(pk=ada.pk).check_password(OLD)
    assert User.objects.get(pk=ada.pk).password != weak
    assert works(secret)


def test_a_restore_leaves_out_what_was_ended_since_and_nothing_else(ada, owner, tmp_path):
    left, deleted = User.objects.create_user("left"), User.objects.create_user("deleted")
    demoted = User.objects.create_superuser("demoted", password=OLD)
    Identity.objects.create(user=ada, issuer="https://id.example.org", subject="1")
    made = [tokens.issue(it, "ci") for it in (owner, owner, ada, left, deleted)]
    create.write(tmp_path / "backup")
    made[1][0].delete()
    ada.set_password(NEW)
    left.is_active = demoted.is_superuser = False
    for user in (ada, left, demoted):
        user.save()
    deleted.delete()
    Identity.objects.all().delete()

    ended = restored(tmp_path / "backup")
    assert [works(secret) for _, secret in made] == [True, False, False, False, False]
    assert ended == access.RevokedAccess(True, 4, ["left", "deleted"], ["ada"])
    users = User.objects.in_bulk(field_name="username")
    assert [name for name, it in users.items() if not it.is_active] == ["left", "deleted"]
    assert [name for name, it in users.items() if it.is_superuser] == ["owner"]
    assert [name for name, it in users.items() if it.check_password(OLD)] == ["demoted"]
    assert not Identity.objects.exists()


@pytest.mark.parametrize("record", [None, b'{"backup": "another"}', b'\n{"token": "ab'])
@pytest.mark.parametrize("keep", [False, True])
def test_without_a_whole_record_no_token_or_password_works_unless_asked(
    ada, tmp_path, record, keep
):
    secret = tokens.issue(ada, "ci")[1]
    create.write(tmp_path / "backup")
    path = revocations.path()
    if record is None:
        path.unlink()
    else:
        path.write_bytes(path.read_bytes() + record if record.startswith(b"\n") else record)
    assert not restored(tmp_path / "backup", keep_access=keep).is_log_complete
    assert (works(secret), signs_in("ada")) == (keep, keep)


def test_an_admin_reviews_and_releases_the_users_on_hold(ada, owner, tmp_path):
    Membership.objects.create(project=Project.objects.create(name="lab"), user=ada, role="editor")
    staff = User.objects.create_user("staff", password=OLD, is_staff=True)
    staff.user_permissions.set(Permission.objects.all())
    create.write(tmp_path / "backup")
    revocations.path().unlink()
    assert restored(tmp_path / "backup").held == 3
    assert "must confirm" in Client().post("/login/", {"username": "ada", "password": OLD}).text

    page, admin = "/admin/portal/accesshold/", Client()
    assert client_of(staff).get(page).status_code == 403
    admin.get(signin.make_link(owner, ""))
    assert "lab (editor)" in admin.get(page).text
    hold = AccessHold.objects.get(user=ada)
    admin.post(page, {"action": "release", "_selected_action": hold.pk})
    assert (signs_in("ada"), signs_in("staff")) == (True, False)


def test_a_restore_only_lowers_roles_and_permissions(ada, tmp_path):
    names = ("removed", "lowered", "raised", "back", "same")
    members = {
        it: Membership.objects.create(
            project=Project.objects.create(name=it), user=ada, role="editor"
        )
        for it in names
    }
    permissions = Permission.objects.bulk_create(
        Permission(
            content_type=ContentType.objects.get_or_create(app_label="a", model="b")[0], codename=it
        )
        for it in ("kept", "own", "left", "deleted")
    )
    left, deleted = (Group.objects.create(name=it) for it in ("left", "deleted"))
    left.permissions.add(permissions[2])
    deleted.permissions.add(permissions[3])
    ada.groups.add(left, deleted)
    ada.user_permissions.add(*permissions[:2])
    create.write(tmp_path / "backup")

    for name, role in (("lowered", "viewer"), ("raised", "owner")):
        members[name].role = role
        members[name].save()
    Membership.objects.filter(project__name__in=["removed", "back"]).delete()
    Membership.objects.create(project=members["back"].project, user=ada, role="editor")
    ada.user_permissions.remove(permissions[1])
    ada.groups.remove(left)
    deleted.delete()

    assert restored(tmp_path / "backup").memberships == 2
    assert dict(ada.memberships.values_list("project__name", "role")) == {
        "~ada": "owner",
        "lowered": "viewer",
        **dict.fromkeys(("raised", "back", "same"), "editor"),
    }
    assert User.objects.get(pk=ada.pk).get_all_permissions() == {"a.kept"}


def test_a_backup_from_before_the_record_loses_only_tokens_known_to_be_revoked(ada, tmp_path):
    (_, kept), (token, revoked) = tokens.issue(ada, "kept"), tokens.issue(ada, "revoked")
    create.write(path := tmp_path / "backup")
    manifest = json.loads(contents(path)[create.MANIFEST])
    del manifest[access.MARK]
    rewrite(path, **{create.MANIFEST: json.dumps(manifest)})
    token.delete()
    restored(path)
    assert (works(kept), works(revoked)) == (True, False)
