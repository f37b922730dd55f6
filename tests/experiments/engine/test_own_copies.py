"""Each run behaves as if it had its own copy of the code."""

import os
import signal
from pathlib import Path
from shutil import which

import pytest

from clusters.worker import requests
from experiments.files import listings
from experiments.models import Series
from experiments.services import actions
from tests.cast import logs
from tests.experiments.engine.multi_run import rows

pytestmark = pytest.mark.slow

FILES = {"model.pt": "first ", "other.pt": "other ", "a/x": "a ", "b/x": "b ", "data": "0" * 2**21}
SHOW = "cat model.pt a/x; stat -c %i data"
CHANGES = [
    "printf 'wrong ' >model.pt",
    "cp -p other.pt model.pt",  # the same size and time
    "mv a c; mv b a; mv c b",
    'ln model.pt "$QBOARD_CHECKPOINT_DIR/best.pt"; rm -r a',
    "true",
]


def changing(submit, **keys):
    plan = [{"id": f"r{number}"} for number in range(len(CHANGES))]
    cases = " ".join(f"r{number}) {change};;" for number, change in enumerate(CHANGES))
    command = f"{SHOW}; case $QBOARD_RUN_LABEL in {cases} esac"
    return submit(command, FILES, plan=plan, max_concurrent=1, **keys)


def assert_isolated(experiment):
    experiment.refresh_from_db()
    top = Path(experiment.directory)
    assert experiment.state == "succeeded", experiment.message
    # Every run saw the first contents, and all had the one copy of the large file.
    [shown] = {logs(run)[0] for run in experiment.runs.all()}
    assert shown.startswith("first a ")
    assert int(shown.split()[-1]) != (top / "code/data").stat().st_ino
    assert {name: (top / "code" / name).read_text() for name in FILES} == FILES
    left = ["1/1/model.pt", "2/1/model.pt", "3/1/a/x", "4/checkpoints/best.pt", "5/1/model.pt"]
    texts = [(top / name).read_text() for name in left]
    assert texts == ["wrong ", "other ", "b ", "first ", "first "]
    assert not (top / "4/1/a").exists()
    assert len({path.stat().st_ino for path in top.rglob("data")}) == 1


@pytest.mark.parametrize("has_hard_links", [True, False])
def test_no_change_reaches_another_run_and_large_data_is_copied_once(
    submit, drive, tmp_path, monkeypatch, has_hard_links
):
    if not has_hard_links:
        (tmp_path / "cp").write_text(f'#!/bin/sh\n[ "$1" != -l ] && exec {which("cp")} "$@"\n')
        (tmp_path / "cp").chmod(0o755)
        monkeypatch.setenv("PATH", str(tmp_path), prepend=":")
    pack = {"nodes": 1, "walltime": "10m", "idle_timeout": 2}
    experiment = changing(submit, pack=pack, resources={"walltime": "1m"})
    drive()
    assert_isolated(experiment)


@pytest.mark.service
def test_the_same_holds_for_an_ordinary_user_on_other_nodes(submit, drive, connect, slurm):
    connect(slurm)
    pack = {"nodes": 2, "walltime": "10m", "idle_timeout": 2}
    experiment = changing(submit, cluster="slurm", pack=pack, resources={"walltime": "1m"})
    drive()
    assert_isolated(experiment)


def test_runs_that_go_on_together_share_no_file(submit, drive):
    command = """echo $QBOARD_RUN_LABEL >>model.pt; touch ../../wrote-$QBOARD_RUN_LABEL
        until [ -e ../../wrote-a -a -e ../../wrote-b ]; do sleep 0.05; done; cat model.pt"""
    experiment = submit(command, FILES, plan=rows("a", "b"))
    drive()
    assert [logs(run) for run in experiment.runs.all()] == [["first a\n"], ["first b\n"]]


def test_only_rewritten_files_are_listed_and_uploaded_event_files_are_not_read(
    submit, drive, tmp_path
):
    def listed():
        request = listings.start(run)
        requests.serve(request.pk)
        request.refresh_from_db()
        return [file["path"] for file in request.result["files"]]

    files = FILES | {"old/events.out.tfevents.1.host": "x"}
    gate = tmp_path / "gate"
    command = f"echo >model.pt; echo ready; until [ -e {gate} ]; do sleep 0.05; done"
    run = submit(command, files).runs.get()
    drive(lambda: logs(run) == ["ready\n"])
    run.refresh_from_db()
    assert listed() == ["1/model.pt"]
    gate.touch()
    drive()
    assert listed() == ["1/model.pt"]
    assert not run.attempts.get().streams.filter(path__contains="tfevents").exists()
    assert not Series.objects.exists()


def test_a_killed_job_leaves_no_copy_behind(submit, drive):
    experiment = submit("echo >model.pt; echo ready; sleep 60", FILES)
    run = experiment.runs.get()
    drive(lambda: logs(run) == ["ready\n"])
    job = experiment.jobs.get()
    os.killpg(int(job.scheduler_id), signal.SIGKILL)
    actions.cancel(experiment, experiment.account.user)
    drive()
    top = Path(job.directory).parents[1]
    assert run.attempts.get().exit_code is None
    assert len({path.stat().st_ino for path in top.rglob("data")}) == 1
    assert (top / "1/1/model.pt").read_text() == "\n"
