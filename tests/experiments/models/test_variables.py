"""`env` values are encrypted wherever they are kept, and no read-only token gets one."""

import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from cryptography.fernet import Fernet
from django.core.management import call_command
from django.db import connection
from django.db.migrations.recorder import MigrationRecorder
from django.test import Client

from clusters.models import Account
from experiments.models import Experiment, Job, Run, Template, variables
from portal.backup import create, keys, restore, upgrade
from portal.users import tokens
from tests.cast import turn
from tests.portal.backup.test_backup import contents, empty

pytestmark = pytest.mark.django_db(transaction=True)

SECRET = "planted-9f3a7c"
FILE = {"name": "x", "cluster": "local", "command": "true", "env": {"KEY": SECRET}}


def api(user, **options):
    return Client(headers={"Authorization": f"Bearer {tokens.issue(user, 'ci', **options)[1]}"})


def post(user, route, body):
    headers = {"Idempotency-Key": route}
    return api(user).post(f"/api/v1/{route}/", body, "application/json", headers=headers)


@pytest.fixture
def values(account):
    """Stores the secret in an experiment, a template and their receipts. Reads all four back."""
    Account.objects.update(encrypted_key="")  # so that these are the only secrets

    def replies():
        experiment = post(account.user, "experiments", FILE).json()["spec"]
        template = post(account.user, "templates", {"name": "t", "document": {"Env": FILE["env"]}})
        return [experiment["env"]["KEY"], template.json()["document"]["Env"]["KEY"]]

    replies()
    return lambda: {
        *replies(),
        Experiment.objects.get().spec.env["KEY"],
        Template.objects.get().document["Env"]["KEY"],
    }


def files_with_the_secret():
    if connection.vendor != "sqlite":
        pytest.skip("PostgreSQL's files are its own.")
    database = Path(connection.settings_dict["NAME"])
    files = database.parent.glob(f"{database.name}*")
    return [it.name for it in files if SECRET.encode() in it.read_bytes()]


def test_neither_the_database_nor_a_backup_has_a_value(values, tmp_path):
    create.write(tmp_path / "backup")
    assert SECRET.encode() not in b"".join(contents(tmp_path / "backup").values())
    empty()
    restore.read(tmp_path / "backup", without_key=False, keep_access=True)
    assert values() == {SECRET}
    assert files_with_the_secret() == []


@pytest.mark.slow
def test_an_upgrade_leaves_no_plain_value_in_any_file(values):
    deleted = Template.objects.create(name="big", document={"env": {"A": SECRET * 2000}})
    variables.change_stored(connection, variables.decrypt)
    deleted.delete()
    assert files_with_the_secret()
    applied = MigrationRecorder(connection).applied_migrations()
    name = next(it for _, it in applied if it.endswith("encrypt_env"))
    call_command("migrate", "experiments", name, verbosity=0)
    MigrationRecorder(connection).record_unapplied("experiments", name)

    copy = upgrade.migrate()
    assert files_with_the_secret() == []
    assert values() == {SECRET}
    upgrade.decrypt_copy(copy)
    with closing(sqlite3.connect(copy)) as before:
        (text,) = before.execute("SELECT document FROM experiments_experiment").fetchone()
    copy.unlink()
    assert f'"env": {{"KEY": "{SECRET}"}}' in text


def test_a_new_key_opens_every_value(values, settings, monkeypatch):
    monkeypatch.setenv("QBOARD_ENCRYPTION_KEY", "given")
    new = Fernet.generate_key().decode()
    settings.ENCRYPTION_KEY = f"{new},{settings.ENCRYPTION_KEY}"
    assert keys.rotate() == keys.Rotation(changed=4)
    settings.ENCRYPTION_KEY = new
    assert values() == {SECRET}


def test_under_another_key_nothing_starts_and_nothing_is_lost(values, owner, settings, drive):
    right, settings.ENCRYPTION_KEY = settings.ENCRYPTION_KEY, Fernet.generate_key().decode()
    assert values() == {variables.UNREADABLE}
    turn()
    assert (Job.objects.count(), Run.objects.get().message) == (0, variables.KEY_CHANGED)
    clone = api(owner).get(f"/api/v1/experiments/{Experiment.objects.get().pk}/clone/").json()
    refused = api(owner).post("/api/v1/experiments/", clone["document"], "application/json")
    assert refused.json()["errors"][0]["field"] == "env.KEY"
    Experiment.objects.get().save()
    Template.objects.get().save()
    settings.ENCRYPTION_KEY = right
    assert values() == {SECRET}
    drive()
    assert Run.objects.get().state == "succeeded"


def test_a_backup_with_values_asks_for_its_key(values, settings, tmp_path):
    create.write(tmp_path / "backup")
    empty()
    settings.ENCRYPTION_KEY = Fernet.generate_key().decode()
    with pytest.raises(restore.ServeError, match="under another key"):
        restore.read(tmp_path / "backup", without_key=False)
    restore.read(tmp_path / "backup", without_key=True)
    assert values() == {variables.UNREADABLE}


def test_a_read_only_token_gets_names_and_no_values(values, owner):
    reader, writer = api(owner, read_only=True), api(owner)
    experiment = f"/api/v1/experiments/{Experiment.objects.get().pk}/"
    template = f"/api/v1/templates/{Template.objects.get().pk}/"
    for route in (experiment, f"{experiment}clone/", template):
        assert SECRET in writer.get(route).text
        assert ("KEY" in (text := reader.get(route).text), SECRET in text) == (True, False)
    assert SECRET not in reader.post("/api/v1/experiments/preview/", FILE, "application/json").text
    copied = reader.get(experiment).json()["spec"]
    assert "placeholder" in writer.post("/api/v1/experiments/", copied, "application/json").text
