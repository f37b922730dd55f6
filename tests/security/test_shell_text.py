"""Awkward text reaches a real shell, and the cluster's disk, as it was typed."""

import io
import json
import re
import shlex
import subprocess
import sys
import tarfile
import zipfile
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from clusters import schedulers
from clusters.resources import ResourceError, Resources
from clusters.schedulers.base import JobRequest
from experiments.models import Job
from tests.factories.experiments import client_of
from tests.security.awkward import ANY, CANARY, batch, seeded

# Stand-ins that write down their arguments. The last three of mpirun's start the rank.
MODULE = """module() { printf '%s\\0' "$2" >>modules; }"""
MPIRUN = """#!/bin/bash
[[ $1 != --version ]] || exec echo 'mpirun (Open MPI) 4.1.0'
printf '%s\\0' "$@" >launcher
OMPI_COMM_WORLD_RANK=0 exec "${@: -3}"
"""


def home(run):
    return Path(run.experiment.directory, str(run.number), "1")


def words(run, name):
    return (home(run) / name).read_bytes().decode().split("\0")[:-1]


@pytest.fixture
def finish(drive, account):
    def finish(experiment):
        drive()
        experiment.refresh_from_db()
        runs = list(experiment.runs.all())
        assert [it.message for it in runs if it.state != "succeeded"] == []
        assert not list(Path(account.work_path).rglob(CANARY))
        assert not any(re.search("\r|\n#[$SPC]", it.script) for it in Job.objects.all())
        return runs

    return finish


@pytest.mark.slow
def test_parameters_env_setup_modules_flags_and_file_names(submit, finish, account, tmp_path):
    (tmp_path / "mpirun").write_text(MPIRUN)
    (tmp_path / "mpirun").chmod(0o755)
    setup = f"{MODULE}\nexport PATH={tmp_path}:$PATH"
    account.cluster.environments.create(name="fakes", setup=setup, is_default=True)
    texts, modules = batch(20, breaks=True), batch(6, without=r"\s")
    params = dict(zip(batch(20, without="[\xa0\u202e]"), texts, strict=True))
    env = {f"V{n}": text for n, text in enumerate(texts)}
    in_setup = batch(5, breaks=True, without="\r")  # a script's line ends are made Unix's
    files = batch(9, without=r"[/\\\xa0\u202e]")
    values = " ".join(f'"${name}"' for name in env)

    (run,) = finish(
        submit(
            f"printf '%s\\0' {{{{args}}}} >args; printf '%s\\0' {values} >env",
            files=dict.fromkeys(files, "code"),
            name=batch(3)[0],
            params=params,
            env=env,
            modules=modules,
            setup=f"printf '%s\\0' {shlex.join(in_setup)} >setup",
            launcher="mpirun",
            launcher_args=texts,
        )
    )

    assert words(run, "args") == [it for name in params for it in (f"--{name}", params[name])]
    assert json.loads((home(run) / ".qboard/params.json").read_text()) == params
    assert words(run, "env") == texts
    assert words(run, "setup") == in_setup
    assert words(run, "modules") == modules
    assert words(run, "launcher")[-3 - len(texts) : -3] == texts
    assert {it.name for it in Path(run.experiment.directory, "code").iterdir()} == set(files)


@pytest.mark.slow
def test_labels_and_values_in_a_packed_job(submit, finish):
    labels = [*batch(5), "../../up", "..", "-n"]
    rows = list(zip(labels, batch(len(labels), breaks=True), strict=True))
    runs = finish(
        submit(
            """printf '%s\\0' "$QBOARD_RUN_LABEL" {{text}} >out""",
            plan=[{"id": label, "text": text} for label, text in rows],
            resources={"walltime": "5m"},
            pack={"nodes": 1, "walltime": "1h", "idle_timeout": 1},
        )
    )
    assert [tuple(words(run, "out")) for run in runs] == rows
    links = Path(runs[0].experiment.directory, "run").iterdir()
    assert sorted(it.resolve() for it in links) == [home(run).resolve() for run in runs]


@pytest.mark.slow
@pytest.mark.parametrize("source", ["git", "path"])
def test_a_repository_a_ref_and_a_path(source, submit, finish, tmp_path):
    folder = tmp_path.joinpath(*batch(3, without="/"))
    ref = batch(1, without=r"[\s:?*\[\\~/@]|[a-z]{4}.$")[0][:150] + f"$(>{CANARY})"
    folder.mkdir(parents=True)
    (folder / "version").write_text("mine\0")
    git = ["git", "-C", folder, "-c", "user.name=a", "-c", "user.email=a@example.org"]
    for step in (["init", "-qb", ref], ["add", "."], ["commit", "-qm", "one"]):
        subprocess.run([*git, *step], check=True)
    code = {source: str(folder)} | ({"ref": ref} if source == "git" else {})
    (run,) = finish(submit("true", code=code))
    assert words(run, "version") == ["mine"]


@pytest.mark.parametrize("name", [it for it in schedulers.NAMES if it != "direct"])
@seeded(60)
@given(field=st.sampled_from(["queue", "allocation", "hosts"]), text=ANY | st.just("-b.c"))
def test_a_name_in_a_directive_is_refused_or_changes_nothing_around_it(name, field, text):
    def directives(value):
        resources = Resources(walltime=600, **{field: (value,) if field == "hosts" else value})
        request = JobRequest(name="qb-1", directory="/work", resources=resources)
        return [shlex.split(line.partition(" ")[2]) for line in scheduler.directives(request)]

    scheduler, plain = schedulers.get(name), "12345"
    try:
        found = directives(f"1{text}")
    except ResourceError as error:
        refused = error.field
    else:
        assert found == [
            [it.replace(plain, f"1{text}") for it in line] for line in directives(plain)
        ]
        return
    assert refused == f"resources.{field}"


@pytest.mark.parametrize("kind", ["tar", "zip"])
def test_an_archive_is_never_unpacked_on_the_portal(kind, owner, settings):
    """Python reports each file that is opened or made, whichever library does it."""
    archive, name = io.BytesIO(), "inner-folder/inner-file"
    if kind == "zip":
        with zipfile.ZipFile(archive, "w") as out:
            out.writestr(name, "")
    else:
        with tarfile.open(fileobj=archive, mode="w") as out:
            out.addfile(tarfile.TarInfo(name), io.BytesIO())
    touched, watching = [], [True]

    def watch(event, arguments):  # a hook cannot be removed
        if watching and (event == "open" or event.startswith(("os.", "shutil.", "subprocess."))):
            touched.append(f"{event} {arguments}")

    api = client_of(owner)
    sys.addaudithook(watch)
    try:
        reply = api.post("/api/v1/uploads/", archive.getvalue(), "application/octet-stream").json()
    finally:
        watching.clear()

    assert reply["files"] == 1
    assert any(reply["id"] in it for it in touched)
    assert [it for it in touched if "inner-" in it or it.startswith("subprocess")] == []
    kept = [it.name for it in settings.MEDIA_ROOT.rglob("*") if it.is_file()]
    assert kept == [f"{reply['id']}.tar.gz"]
