"""What must hold while the database, the cluster or its disk is away for a while."""

import os
import subprocess
import threading
from datetime import timedelta
from pathlib import Path

import pytest
from django.db import OperationalError
from django.db.models import F

from clusters.connections import pool
from clusters.errors import CommandInterrupted, Unreachable
from experiments import remote
from experiments.engine import lease, tasks
from experiments.engine.steps import collect, dispatch, freeze, spool, withdraw
from experiments.engine.steps.submit import submit as send_jobs
from experiments.jobscript import rendering
from experiments.models import Event, Job
from experiments.services import actions
from tests.cast import all_done, turn
from tests.experiments.engine.manual_cycle import LEDGER, begin, executions
from tests.experiments.engine.multi_run import rows, states
from tests.services import wait_for

PACKED = {"pack": {"nodes": 1, "walltime": "1h"}, "resources": {"walltime": "5m"}}


def refuse(error):
    def refusing(*arguments, **options):
        raise error

    return refusing


def start_unwatched(account, steps=(freeze.freeze, dispatch.dispatch, send_jobs, spool.feed)):
    turn = begin(account)
    for step in steps:
        step(turn)
    lease.release(turn)
    return Path(Job.objects.get().directory)


def bash(script, *sources, **options):
    library = "\n".join(remote.source(name) for name in sources)
    command = ["bash", "--norc", "-c", f"source() {{ :; }}\n{library}\n{script}"]
    return subprocess.run(command, capture_output=True, text=True, timeout=60, **options)


def test_runs_do_not_go_into_another_job_before_the_journal_is_read(
    submit, drive, account, pbs, monkeypatch
):
    experiment = submit(LEDGER, plan=rows("a"), **PACKED)
    directory = start_unwatched(account)
    wait_for(lambda: executions(experiment), "the run")
    (directory / "spool").rename(directory / "closed")
    with monkeypatch.context() as patch:
        patch.setattr(collect, "collect", refuse(CommandInterrupted("The connection broke.")))
        drive(Job.objects.filter(state="ended").exists)
        Job.objects.update(left_at=F("left_at") - timedelta(hours=1))
        turn()
    assert experiment.runs.get().attempts.get().job.directory == str(directory)
    drive()
    assert (states(experiment), executions(experiment)) == ({"succeeded": 1}, 1)


def test_a_cancelled_run_waits_for_a_cluster_that_is_away_but_not_for_ever(
    submit, drive, owner, monkeypatch
):
    experiment = submit("sleep 600")
    drive(lambda: states(experiment)["running"])
    actions.cancel(experiment, owner)
    with monkeypatch.context() as patch:
        patch.setattr(pool, "connect", refuse(Unreachable("No route to it.")))
        turn()
        run = experiment.runs.get()
        assert run.state == "running"
        assert (
            run.message == "It will be cancelled when the cluster can be reached. No route to it."
        )
        Event.objects.update(at=F("at") - withdraw.CANCEL_TIMEOUT)
        turn()
        run = experiment.runs.get()
        assert (run.state, "may still be running" in run.message) == ("cancelled", True)
    drive()
    assert Job.objects.get().signal == "TERM"


def test_a_packed_run_whose_script_cannot_be_written_fails_alone(submit, monkeypatch):
    experiment, real = submit("true", plan=rows("a", "b", "c"), **PACKED), rendering.task_line
    monkeypatch.setattr(
        rendering, "task_line", lambda spec, task: "\ud800" if task.run == 2 else real(spec, task)
    )
    wait_for(lambda: turn() or all_done(), lambda: states(experiment))
    assert [run.state for run in experiment.runs.all()] == ["succeeded", "failed", "succeeded"]


def test_a_run_that_is_delivered_after_it_was_withdrawn_does_not_start(submit, drive, account):
    experiment = submit(LEDGER, plan=rows("a", "b"), **PACKED)
    directory = start_unwatched(account, (freeze.freeze, dispatch.dispatch, send_jobs))
    (directory / "stop/000001-1").touch()
    drive(lambda: states(experiment)["succeeded"])
    assert [path.name for path in (directory / "claimed").iterdir()] == ["000002-1"]


def test_a_worker_that_starts_while_the_database_is_away_still_gets_a_heartbeat(monkeypatch):
    beats, stopping = [], threading.Event()

    def beat():
        beats.append(threading.current_thread())
        if len(beats) == 2:
            stopping.set()
        raise OperationalError

    monkeypatch.setattr(tasks, "_record_heartbeat", beat)
    monkeypatch.setattr(tasks, "_stopping", stopping)
    monkeypatch.setattr(tasks, "HEARTBEAT_SECONDS", 0)
    tasks.start_heartbeat()
    assert stopping.wait(60)
    beats[0].join()  # before the patches are undone, or it would beat on under other tests


@pytest.mark.parametrize("lines", [0, 3])
def test_a_job_waits_for_a_full_disk(submit, drive, account, lines, tmp_path, monkeypatch):
    """From the journal's first line on, or from the exit record on, which is torn as well."""
    full = f"""
        qboard_append() {{
          if ((++appended > {lines})) && [[ ! -e {tmp_path}/freed ]]; then
            printf '\\036%.9s' "$*" >>"$QBOARD_JOB_DIR/journal"
            echo refused >>{tmp_path}/refusals
            echo "$*" >/dev/full
          else
            printf '\\036%s\\n' "$*" >>"$QBOARD_JOB_DIR/journal"
          fi
        }}"""
    real = remote.source
    monkeypatch.setattr(remote, "source", lambda name: real(name) + full * (name == "job.sh"))
    experiment, refusals = submit(LEDGER), tmp_path / "refusals"
    drive(lambda: refusals.exists() and len(refusals.read_text().split()) > 1)
    assert executions(experiment) == bool(lines)
    (tmp_path / "freed").touch()
    drive()
    run = experiment.runs.get()
    assert (run.state, run.attempts.count(), executions(experiment)) == ("succeeded", 1, 1)


def test_a_new_experiment_waits_for_room_in_the_work_directory(submit, drive, monkeypatch):
    experiment, real = submit("true"), remote.source
    with monkeypatch.context() as patch:
        patch.setattr(remote, "source", lambda name: real(name).replace('>"$1.$$"', ">/dev/full"))
        turn()
    run = experiment.runs.get()
    assert (run.state, run.reason, "No space left" in run.message) == ("waiting", "workdir", True)
    drive()
    assert states(experiment) == {"succeeded": 1}


def test_a_packed_job_stops_taking_runs_if_the_disk_stays_full(tmp_path):
    (tmp_path / "spool").mkdir()
    script = """QBOARD_JOB_DIR=$PWD QBOARD_DISK_WAIT=3 qboard_task=1; sleep() { echo waits; }
        qboard_retry_if_full qboard_write /dev/full text"""
    done = bash(script, "job.sh", cwd=tmp_path)
    assert (done.returncode, done.stdout.split()) == (1, ["waits"] * 3)
    assert "No space left" in done.stderr
    assert [path.name for path in tmp_path.iterdir()] == ["closed"]


def test_a_slot_s_answer_survives_a_time_out_in_mid_line():
    script = """exec 6< <(printf '0 /the'; sleep 0.3; echo /script)
        until qboard_read_line 6 0.05; do :; done; echo "$qboard_line" """
    assert bash(script, "slot.sh").stdout == "0 /the/script\n"


@pytest.mark.parametrize(
    ("error", "tries"),
    [
        ("Unable to confirm allocation for job 7: Unable to contact slurm controller", 20),
        ("Unable to create step for job 7: Memory required by task is not available", 15),
        ("Unable to create step for job 7: Job/step already completing or completed", 1),
    ],
)
def test_a_slot_s_srun_is_repeated_while_the_controller_is_away_or_just_back(
    tmp_path, error, tries
):
    script = f"""sleep() {{ :; }}
        qboard_on_host() {{ echo try; ((++tries == 20)) || ! echo 'srun: error: {error}' >&2; }}
        qboard_keep_server n1 errors"""
    done = bash(script, "slot.sh", cwd=tmp_path)
    assert (done.stdout.count("try"), error in done.stderr) == (tries, True)


@pytest.mark.parametrize(
    ("refusals", "exit_code", "expected"), [(3, 0, "4 0"), (3, 7, "4 7"), (99, 0, "30 1")]
)
def test_a_run_that_grid_engine_refuses_is_tried_again_but_runs_once(
    tmp_path, refusals, exit_code, expected
):
    error = """error: executing task of job 7 failed: execution daemon on host "n1" didn't accept"""
    script = f"""sleep() {{ :; }}; QBOARD_LINKS_DIR=. QBOARD_JOB_DIR=. qboard_task=1.1
        qboard_on_host() {{ ((++tries > {refusals})) && return {exit_code}; ! echo "$ERROR" >&2; }}
        qboard_start_on_host n1 script >>launch.log 2>&1
        echo "$tries $?" """
    done = bash(script, "slot.sh", cwd=tmp_path, env=os.environ | {"ERROR": f"{error} task"})
    assert done.stdout == f"{expected}\n"
