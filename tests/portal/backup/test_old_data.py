"""Secrets in what version 0.1 stored: its logs in a backup, and the way back after an upgrade."""

import shutil
import sqlite3
from contextlib import closing

import pytest

from experiments.files import filestore
from experiments.models import Stream
from portal.backup import create
from tests.factories.experiments import add_experiment, add_run, add_stream
from tests.portal.backup.test_backup import contents
from tests.release.record import SECRET
from tests.release.test_release import install, recorded  # noqa: F401


@pytest.mark.django_db(transaction=True)
def test_an_unmasked_log_is_masked_in_a_backup(account, project, tmp_path):
    run, secret = add_run(add_experiment(account, project)), "k3Jf9sLq0Zx7Vb2N"
    run.experiment.document["env"] = {"API_KEY": secret}
    run.experiment.save()
    text = f"loss 1\n{secret}\n".encode()
    old, new = (add_stream(run, Stream.Kind.LOG, b"x" * len(text), path=it) for it in "ab")
    filestore.location(old).write_bytes(text)
    create.write(tmp_path / "backup")
    files = contents(tmp_path / "backup")
    assert files[f"files/streams/{old.job.token}/{old.pk}"] == b"loss 1\n" + b"*" * 16 + b"\n"
    assert files[f"files/streams/{new.job.token}/{new.pk}"] == filestore.location(new).read_bytes()


def documents(path):
    with closing(sqlite3.connect(path)) as database:
        return database.execute("SELECT document FROM experiments_experiment").fetchall()


@pytest.mark.slow
def test_decrypt_copy_gives_back_the_database_as_it_was(recorded, new_portal, tmp_path):  # noqa: F811
    portal = new_portal()
    install(recorded, portal.home)
    before = documents(portal.home / "qboard.sqlite3")
    assert SECRET in str(before)
    portal.qboard("backup", tmp_path / "not yet upgraded.zip", check=True)
    portal.start().stop()
    (copy,) = portal.home.glob("qboard.sqlite3.before-*")
    assert SECRET.encode() not in copy.read_bytes()

    refused = new_portal().qboard("decrypt-copy", shutil.copy(copy, tmp_path))
    assert (refused.returncode, "under another key" in refused.stderr) == (1, True)
    assert "in use" in portal.qboard("decrypt-copy", portal.home / "qboard.sqlite3").stderr
    portal.qboard("decrypt-copy", copy, check=True)
    assert documents(copy) == before
