"""Code is frozen once, when the experiment is submitted."""

import subprocess
from pathlib import Path

import pytest

from clusters.models import Cluster
from experiments.engine.steps import freeze
from experiments.services import actions
from tests.cast import logs, turn
from tests.services import program


def git(repository, *arguments):
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.org"]
    command = [program("git", "git"), "-C", repository, *identity, *arguments]
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout.strip()


@pytest.fixture
def repository(tmp_path):
    path = tmp_path / "a repository"
    path.mkdir()
    git(path, "init", "-b", "main")
    for version in ("one", "two"):
        (path / "version").write_text(version)
        git(path, "add", ".")
        git(path, "commit", "-m", version)
        git(path, "tag", version)
    return path


@pytest.mark.parametrize(("ref", "version"), [(None, "two"), ("one", "one"), ("commit", "one")])
def test_a_git_ref_is_cloned_and_its_commit_recorded(submit, drive, repository, ref, version):
    commit = git(repository, "rev-parse", version)
    code = {"git": str(repository), "ref": commit[:10] if ref == "commit" else ref}
    experiment = submit("cat version; ls -d .git 2>/dev/null; true", code=code)
    drive()
    experiment.refresh_from_db()
    assert (logs(experiment.runs.get()), experiment.commit) == ([version], commit)


def test_a_missing_ref_fails_by_name_and_a_rerun_tries_again(submit, drive, repository, owner):
    experiment = submit("cat version", code={"git": str(repository), "ref": "later"})
    drive()
    run = experiment.runs.get()
    assert (run.state, run.reason) == ("failed", "code")
    assert "no branch, tag or commit named later" in run.message
    git(repository, "branch", "later", "one")
    actions.rerun_failed(experiment, owner)
    drive()
    assert logs(run) == ["one"]


def test_a_path_is_frozen_even_while_its_run_waits(submit, drive, tmp_path):
    source = tmp_path / "project"
    source.mkdir()
    (source / "version").write_text("before ")
    (tmp_path / "data").write_text("data")
    (source / "data").symlink_to("../data")
    Cluster.objects.update(paused=True)
    experiment = submit("cat version data", code={"path": str(source)})
    drive(lambda: experiment.runs.get().reason == "paused")
    (source / "version").write_text("after ")
    Cluster.objects.update(paused=False)
    drive()
    assert logs(experiment.runs.get()) == ["before data"]


def test_a_run_writes_beside_read_only_code_without_touching_it(submit, drive):
    script = "import pathlib; (pathlib.Path(__file__).resolve().parent / 'out').write_text('x')"
    experiment = submit("python pkg/main.py", {"pkg/main.py": script, "README": ""})
    drive()
    experiment.refresh_from_db()
    directory = Path(experiment.directory)
    assert (directory / "1/1/pkg/out").read_text() == "x"
    frozen = list((directory / "code").rglob("*"))
    assert sorted(path.name for path in frozen) == ["README", "main.py", "pkg"]
    assert not any(path.stat().st_mode & 0o222 for path in frozen)
    assert (directory / "layout").read_text() == "2\n"


def test_a_missing_path_and_oversized_code_say_so(submit, drive, tmp_path, monkeypatch):
    monkeypatch.setattr(freeze, "MAX_CODE_BYTES", 2**20)
    (tmp_path / "big").mkdir()
    (tmp_path / "big/weights").write_bytes(bytes(3 * 2**20))
    missing = submit("true", code={"path": "/no/such/directory"})
    big = submit("true", code={"path": str(tmp_path / "big")})
    drive()
    assert "/no/such/directory is not a directory" in missing.runs.get().message
    assert "takes 3 MB, and at most 1 MB" in big.runs.get().message


def test_a_work_directory_that_cannot_be_made_is_named(submit, tmp_path):
    (tmp_path / "file").touch()
    Cluster.objects.update(workdir=f"{tmp_path}/file/work")
    experiment = submit("true")
    turn()
    run = experiment.runs.get()
    assert (run.state, run.reason) == ("failed", "workdir")
    assert "Not a directory" in run.message


def test_this_machine_takes_any_work_directory(submit, drive, tmp_path):
    Cluster.objects.update(workdir=f"{tmp_path}/it's [my] $home")
    experiment = submit("cat name", {"name": "x"})
    drive()
    assert logs(experiment.runs.get()) == ["x"]
