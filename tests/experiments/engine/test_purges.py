"""Frozen code that has been damaged is never run. Reruns and repeats get the original's."""

import os
import shutil
import time
from functools import partial
from pathlib import Path

import pytest

from clusters.models import Cluster
from experiments.files import uploads
from experiments.services import actions, cloning, submission
from experiments.spec import SpecError
from experiments.spec.bundle import pack_directory
from tests.cast import logs
from tests.experiments.engine.multi_run import rows
from tests.experiments.engine.test_code import git

pytestmark = pytest.mark.slow

FILES = {"conf/lr": "0.1", "é b\\c": "x"}
COMMAND = "cat conf/lr 2>/dev/null || printf default"


@pytest.fixture
def source(tmp_path):
    folder = tmp_path / "project"
    (folder / "conf").mkdir(parents=True)
    for name, text in FILES.items():
        (folder / name).write_text(text)
    (folder / "link").symlink_to("conf/lr")
    git(folder, "init", "-b", "main")
    git(folder, "add", ".")
    git(folder, "commit", "-m", "one")
    return folder


@pytest.fixture
def frozen(submit, drive, source, owner):
    """frozen(kind) is an experiment whose code is on the cluster, and whose runs are to come."""

    def frozen(kind, **keys):
        Cluster.objects.update(paused=True)
        origin = (
            uploads.store(owner, partial(pack_directory, source)).pk if kind == "upload" else source
        )
        experiment = submit(COMMAND, code={kind: str(origin)}, **keys)
        drive(lambda: experiment.refresh_from_db() or experiment.directory)
        Cluster.objects.update(paused=False)
        return experiment

    return frozen


def opened(experiment):
    """Its file conf/lr, which a purge could now change."""
    file = Path(experiment.directory, "code/conf/lr")
    file.parent.chmod(0o755)
    file.chmod(0o644)
    return file


def change_unseen(file):
    before = file.stat()
    file.write_text("0.9")
    os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))
    file.chmod(0o444)


def move_on(source):
    (source / "conf/lr").write_text("0.5")
    git(source, "commit", "-am", "two")


@pytest.mark.parametrize(
    ("kind", "damage"),
    [("upload", change_unseen), ("git", Path.unlink), ("path", lambda it: it.write_text(""))],
)
def test_damage_fails_the_runs_by_name_and_a_rerun_restores_it(
    frozen, drive, owner, source, kind, damage
):
    experiment = frozen(kind, plan=rows("a", "b"), max_concurrent=1)
    damage(opened(experiment))
    if kind == "git":
        move_on(source)
    drive()
    for run in experiment.runs.all():
        assert (run.state, run.reason, logs(run)) == ("failed", "code", [])
        assert "conf/lr is missing or changed" in run.message
    assert experiment.jobs.count() == 1
    actions.rerun_failed(experiment, owner)
    drive()
    assert [logs(run) for run in experiment.runs.all()] == [["0.1"], ["0.1"]]


def test_a_rerun_restores_a_directory_that_is_gone_altogether(frozen, drive, owner):
    experiment = frozen("upload")
    actions.cancel(experiment, owner)
    opened(experiment).parent.parent.chmod(0o755)
    shutil.rmtree(experiment.directory)
    actions.rerun_failed(experiment, owner)
    drive()
    assert logs(experiment.runs.get()) == ["0.1"]


def test_a_path_that_has_changed_restores_nothing(frozen, drive, owner, source):
    experiment = frozen("path")
    actions.cancel(experiment, owner)
    opened(experiment).unlink()
    move_on(source)
    actions.rerun_failed(experiment, owner)
    drive()
    run = experiment.runs.get()
    assert (run.state, run.reason, experiment.jobs.count()) == ("failed", "code", 0)
    assert f"{source} no longer holds the same files" in run.message


def test_a_new_date_alone_is_no_damage(frozen, drive):
    experiment = frozen("upload")
    opened(experiment).touch()
    drive()
    assert logs(experiment.runs.get()) == ["0.1"]


def test_copied_files_get_todays_date_in_their_old_order(frozen, source):
    for year, name in enumerate(FILES, 1):
        os.utime(source / name, (year * 3e7, year * 3e7))
    code = Path(frozen("path").directory, "code")
    older, newer = ((code / name).stat().st_mtime for name in FILES)
    assert time.time() - 3600 < older < newer


def test_the_same_files_have_one_hash_from_any_source(frozen, source):
    upload, *others = (frozen(kind) for kind in ("upload", "git", "path"))
    hashes = {it.code_hash for it in (upload, *others)}
    assert hashes == {uploads.content_hash(upload.upload)}
    move_on(source)
    assert frozen("path").code_hash not in hashes


def repeat(experiment, user):
    return submission.submit(user, cloning.clone(experiment, user, seeds=1).document)


@pytest.mark.parametrize("has_hash", [True, False])
def test_a_repeat_runs_the_originals_code_or_nothing(frozen, drive, owner, source, has_hash):
    original = frozen("path")
    actions.cancel(original, owner)
    if not has_hash:
        original.code_hash = ""
        original.save()
    move_on(source)
    run = repeat(original, owner).runs.get()
    drive()
    assert logs(run) == ["0.1"]
    opened(original).unlink()
    refused = repeat(original, owner)
    drive()
    run = refused.runs.get()
    assert (run.state, run.reason, refused.jobs.count()) == ("failed", "code", 0)
    assert f"code of experiment {original.pk} could not be copied" in run.message


def test_a_repeat_cannot_name_another_directory(frozen, owner):
    document = cloning.clone(frozen("path"), owner, seeds=1).document
    document["code"]["path"] = "/elsewhere"
    with pytest.raises(SpecError, match="made no copy of /elsewhere"):
        submission.submit(owner, document)
