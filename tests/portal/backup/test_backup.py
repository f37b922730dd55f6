"""Backups, upgrades and the encryption key."""

import json
import sqlite3
import zipfile
from datetime import timedelta
from pathlib import Path

import pytest
from cryptography.fernet import Fernet
from django.apps import apps
from django.contrib.auth.models import Group, User
from django.core.management import call_command
from django.db import connection
from django.db.migrations.recorder import MigrationRecorder

from clusters import encryption
from clusters.models import Account, Cluster, Queue
from experiments.files import filestore
from experiments.models import Experiment, Stream
from experiments.models.notice import Subscription
from portal.backup import create, keys, restore, rows, upgrade
from portal.errors import ServeError

pytestmark = pytest.mark.django_db(transaction=True)

TRAINING = """
for step in 1 2 3; do echo "{\\"step\\": $step, \\"loss\\": NaN}"; done >$QBOARD_METRICS
echo 'é {{text}}'"""


def empty():
    call_command("flush", interactive=False, inhibit_post_migrate=True)


def contents(path):
    with zipfile.ZipFile(path) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def stored(settings):
    tables = {name: it._base_manager.order_by("pk") for name, it in rows.tables(apps).items()}
    del tables["clusters_lease"], tables["clusters_worker"]
    files = (it for it in settings.MEDIA_ROOT.rglob("*") if it.is_file())
    return (
        {name: list(table.values()) for name, table in tables.items()},
        {it.relative_to(settings.MEDIA_ROOT): it.read_bytes() for it in files},
    )


def rewrite(path, **changes):
    members = contents(path) | changes
    with zipfile.ZipFile(path, "w") as archive:
        for name, data in members.items():
            archive.writestr(name, data)


@pytest.fixture
def saved(account, tmp_path):
    Account.objects.update(encrypted_key=encryption.encrypt("private"))
    create.write(tmp_path / "backup")
    return tmp_path / "backup"


@pytest.mark.service
def test_a_portal_moves_to_postgresql_and_back_whole(
    submit, drive, account, postgres, new_portal, settings, tmp_path
):
    Queue.objects.create(cluster=account.cluster, name="q", max_walltime=timedelta(days=2))
    account.user.groups.add(Group.objects.create(name="lab"))
    Account.objects.update(encrypted_key=encryption.encrypt("private"))
    params = {"text": "a\u2028\\", "z": 1.0, "a": [1e-5, None]}
    submit(TRAINING, {"code.py": "pass"}, params=params, tags=["x"], env={"KEY": "é\n"})
    drive()
    before = stored(settings)
    create.write(first := tmp_path / "first")
    assert first.stat().st_mode & 0o077 == 0

    keyed = {"QBOARD_ENCRYPTION_KEY": settings.ENCRYPTION_KEY}
    service = new_portal(DATABASE_URL=postgres.create_database(), **keyed)
    moved = service.qboard("restore", "--keep-access", first, check=True)
    assert "Every cluster is paused" in moved.stdout
    service.qboard("backup", second := tmp_path / "second", check=True)
    assert service.python("print(User.objects.create_user('next').pk)") == str(account.user_id + 1)

    empty()
    settings.MEDIA_ROOT = tmp_path / "restored"
    restore.read(second, without_key=False, keep_access=True)
    Cluster.objects.update(paused=False)
    Experiment.objects.update(is_unreconciled=False)
    tables, files = stored(settings)
    assert (tables, files) == before
    assert json.loads(tables["experiments_run"][0]["params_json"]) == params
    assert tables["experiments_chunk"]
    assert "é a\u2028\\\n".encode() in map(filestore.read, Stream.objects.all())


def test_a_restore_overwrites_nothing_and_a_backup_neither(saved):
    with pytest.raises(ServeError, match="has users already"):
        restore.read(saved, without_key=False)
    with pytest.raises(ServeError, match="exists"):
        create.write(saved)
    with pytest.raises(ServeError, match="cannot be written"):
        create.write(saved.parent / "missing" / "backup")


def test_another_key_is_refused_unless_it_is_known_to_be_lost(saved, settings):
    empty()
    settings.ENCRYPTION_KEY = Fernet.generate_key().decode()
    with pytest.raises(ServeError, match="under another key"):
        restore.read(saved, without_key=False)
    restore.read(saved, without_key=True)
    assert User.objects.get().username == "owner"


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda path: path.write_bytes(path.read_bytes()[:-200]), "not a whole backup"),
        (lambda path: rewrite(path, **{"files/../../outside": "x"}), "should have 0 files"),
        (
            lambda path: rewrite(path, **{"tables/clusters_account.jsonl": '["id"]'}),
            "should have 1",
        ),
        (lambda path: rewrite(path, **{create.MANIFEST: '{"format": 2}'}), "has format 2"),
        (
            lambda path: rewrite(
                path, **{create.MANIFEST: '{"format": 1, "migrations": [["portal", "9999_a"]]}'}
            ),
            "from a newer release",
        ),
    ],
)
def test_a_damaged_or_newer_backup_is_refused_and_leaves_no_rows(saved, damage, message):
    empty()
    damage(saved)
    with pytest.raises(ServeError, match=message):
        restore.read(saved, without_key=False)
    assert not User.objects.exists()


def test_the_file_is_copied_before_an_upgrade_and_a_newer_one_is_left_alone(owner):
    assert upgrade.migrate() is None
    call_command("migrate", "sessions", "zero", verbosity=0)
    copy = upgrade.migrate()
    with sqlite3.connect(copy) as before:
        assert before.execute("SELECT username FROM auth_user").fetchall() == [("owner",)]
        assert not before.execute(
            "SELECT 1 FROM sqlite_master WHERE name = 'django_session'"
        ).fetchall()
    assert "django_session" in connection.introspection.table_names()

    MigrationRecorder(connection).record_applied("experiments", "9999_later")
    try:
        with pytest.raises(ServeError, match=r"newer release of qboard \(it has experiments\.9999"):
            upgrade.migrate()
    finally:
        MigrationRecorder(connection).record_unapplied("experiments", "9999_later")


@pytest.fixture
def secrets(account):
    """Gives what the present key makes of the stored secrets."""
    Account.objects.update(encrypted_key=encryption.encrypt("private"))
    Subscription.objects.create(user=account.user, encrypted_webhook=encryption.encrypt("hook"))
    return lambda: [
        encryption.decrypt(Account.objects.get().encrypted_key),
        encryption.decrypt(Subscription.objects.get().encrypted_webhook),
    ]


def test_a_laptops_key_is_replaced_and_the_old_one_kept_aside(secrets, settings, tmp_path):
    old, settings.HOME = settings.ENCRYPTION_KEY, tmp_path
    rotation = keys.rotate()
    settings.ENCRYPTION_KEY = Path(tmp_path, "encryption.key").read_text()
    assert rotation.retired.read_text() == old
    assert old not in settings.ENCRYPTION_KEY
    assert secrets() == ["private", "hook"]


def test_a_services_secrets_move_to_its_first_key(secrets, settings, monkeypatch):
    monkeypatch.setenv("QBOARD_ENCRYPTION_KEY", settings.ENCRYPTION_KEY)
    with pytest.raises(ServeError, match="NEW,OLD"):
        keys.rotate()
    new = Fernet.generate_key().decode()
    settings.ENCRYPTION_KEY = f"{new},{settings.ENCRYPTION_KEY}"
    assert secrets() == ["private", "hook"]
    assert keys.rotate() == keys.Rotation(changed=2)
    settings.ENCRYPTION_KEY = new
    assert secrets() == ["private", "hook"]
    settings.ENCRYPTION_KEY = f"{Fernet.generate_key().decode()},{Fernet.generate_key().decode()}"
    assert keys.rotate() == keys.Rotation(unreadable=2)
