"""What release 17649d9 stored opens whole: a database, a backup, and jobs that were in flight."""

import json
import shutil
import sqlite3
import tarfile
from contextlib import closing
from pathlib import Path

import pytest

from tests.release.record import ROOT, SECRET, STEPS, losses, runs_of
from tests.services import wait_for

pytestmark = pytest.mark.slow

IN_FLIGHT, PACKED = 4, 5


@pytest.fixture
def recorded(tmp_path):
    with tarfile.open(Path(__file__).with_name("17649d9.tar.gz")) as archive:
        archive.extractall(tmp_path / "recorded", filter="tar")
    return tmp_path / "recorded"


def install(recorded, home):
    """Put the recorded home in place, and correct the absolute paths in its database."""
    shutil.move(recorded / "home", home)
    with closing(sqlite3.connect(home / "qboard.sqlite3")) as database, database:
        for table, column in (
            ("clusters_cluster", "workdir"),
            ("experiments_experiment", "directory"),
        ):
            update = f"UPDATE {table} SET {column} = replace({column}, ?, ?)"
            database.execute(update, [f"{ROOT}/home", str(home)])


def differences(was, now, where):
    """Keys may be added, and messages reworded."""
    if isinstance(was, dict) and isinstance(now, dict):
        for key in was.keys() - {"message", "diagnosis"}:
            yield from differences(was[key], now.get(key, "missing"), f"{where}.{key}")
    elif isinstance(was, list) and isinstance(now, list) and len(was) == len(now):
        for one, other in zip(was, now, strict=True):
            yield from differences(one, other, where)
    elif was != now:
        yield where, was, now


def changed_answers(portal, recorded):
    answers = json.loads((recorded / "answers.json").read_text().replace("PORTAL", portal.url))
    assert len(answers) > 30
    return [
        difference
        for route, answer in answers.items()
        for difference in differences(answer, portal.api.get(route).json(), route)
    ]


def files_with_secret(home):
    """The runs' own directories are the cluster's, where the values must be readable."""
    files = [path for path in home.rglob("*") if path.is_file() and "work" not in path.parts]
    return [path.name for path in files if SECRET.encode() in path.read_bytes()]


def test_the_database_opens_and_jobs_in_flight_finish(recorded, new_portal):
    portal = new_portal()
    install(recorded, portal.home)
    assert files_with_secret(portal.home)
    portal.start()
    assert changed_answers(portal, recorded) == []

    for experiment in (IN_FLIGHT, PACKED):
        route = f"experiments/{experiment}/"
        wait_for(lambda route=route: portal.get(route)["finished"], portal.log.read_text)
        for run in runs_of(portal, experiment):
            x = run["params"]["x"]
            assert run["state"] == "succeeded", run["message"]
            assert losses(portal, run) == [[x + step % 4 / 4 for step in range(STEPS)]]
            assert run["objective"] == x + 0.0002
    ledgers = {path.read_text() for path in portal.home.glob("work/**/checkpoints/ledger")}
    assert ledgers == {"ran\n", "ran\nran\n"}  # one line from each rank

    portal.stop()
    assert files_with_secret(portal.home) == []


def test_the_backup_is_restored(recorded, new_portal):
    portal = new_portal()
    portal.home.mkdir()
    shutil.copy(recorded / "home/encryption.key", portal.home)
    restored = portal.qboard("restore", recorded / "backup.zip")
    assert restored.returncode == 0, restored.stderr
    portal.start()
    assert changed_answers(portal, recorded) == []
