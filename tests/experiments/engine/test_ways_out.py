"""No run or job stays for ever in a state that should be temporary."""

import os
import shutil
import signal
from pathlib import Path

import pytest
from django.utils import timezone

from clusters import schedulers
from clusters.connections import pool
from clusters.errors import Unreachable
from clusters.models import Cluster, Lease
from clusters.schedulers import JobState, JobStatus
from experiments.engine import lease
from experiments.engine.ingest import journal
from experiments.engine.steps import dispatch, freeze
from experiments.models import Job
from experiments.services import actions
from tests.cast import logs, turn
from tests.experiments.engine.manual_cycle import LEDGER, begin, executions, wrap_qsub


def state_and_reason(experiment):
    run = experiment.runs.get()
    return run.state, run.reason


def commit_jobs(account):
    cycle = begin(account)
    freeze.freeze(cycle)
    dispatch.dispatch(cycle)
    lease.release(cycle)


def make_unwritable(directory):
    """Also for root."""
    shutil.rmtree(directory)
    Path(directory).touch()


def test_a_job_that_cannot_be_sent_says_why_and_can_be_cancelled(
    submit, account, owner, monkeypatch
):
    def unreachable(account):
        raise Unreachable("No route to it.")

    experiment = submit("true")
    commit_jobs(account)
    monkeypatch.setattr(pool, "connect", unreachable)
    turn()
    assert state_and_reason(experiment) == ("waiting", "unreachable")
    actions.cancel(experiment, owner)
    turn()
    assert (state_and_reason(experiment), Job.objects.get().phase) == (
        ("cancelled", "cancelled"),
        "closed",
    )


@pytest.mark.parametrize("maybe_sent", [False, True])
def test_a_run_can_be_cancelled_on_a_full_disk(submit, drive, account, owner, maybe_sent):
    experiment = submit("true")
    commit_jobs(account)
    make_unwritable(Path(Job.objects.get().directory).parent)
    turn()
    assert state_and_reason(experiment) == ("waiting", "workdir")
    if maybe_sent:
        Job.objects.update(sent_at=timezone.now())
    actions.cancel(experiment, owner)
    drive()
    assert state_and_reason(experiment) == ("cancelled", "cancelled")


def test_a_lost_job_is_closed_though_its_marker_cannot_be_written(submit, drive):
    experiment = submit("echo up; sleep 600")
    drive(lambda: logs(experiment.runs.get()) == ["up\n"])
    os.killpg(int(Job.objects.get().scheduler_id), signal.SIGKILL)
    make_unwritable(Job.objects.get().directory)
    drive()
    assert (state_and_reason(experiment), Lease.objects.get().due_at) == (
        ("lost", "no_record"),
        None,
    )


def test_pausing_a_deferred_experiment_lets_the_others_by(submit, drive, pbs, owner):
    pbs.limit(1)
    pbs.pause()
    submit("true")
    deferred = submit(LEDGER)
    drive(lambda: state_and_reason(deferred) == ("waiting", "limit"))
    actions.pause(deferred, owner)
    pbs.limit(5)
    pbs.resume()
    later = submit("true")
    drive(lambda: later.runs.get().finished)
    assert (state_and_reason(deferred), executions(deferred)) == (("waiting", "paused"), 0)
    actions.resume(deferred, owner)
    drive()
    assert (state_and_reason(deferred), executions(deferred)) == (("succeeded", ""), 1)


def test_a_job_given_up_for_unsent_that_has_started_is_ended(submit, drive, account, owner):
    experiment = submit("sleep 600")
    commit_jobs(account)
    job = Job.objects.get()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(journal, "apply", lambda *_: None)
        drive(lambda: Path(job.directory, "claim").is_symlink())
    pid = Job.objects.get().scheduler_id
    Job.objects.update(phase="unsent", scheduler_id="", state="", tries=2, unanswered=1)
    actions.cancel(experiment, owner)
    drive()
    assert state_and_reason(experiment) == ("cancelled", "cancelled")
    assert Job.objects.get().scheduler_id == pid
    assert Job.objects.get().cancel_sent_at


def test_each_unknown_job_is_looked_for_from_when_it_was_really_sent(
    submit, pbs, tmp_path, monkeypatch
):
    wrap_qsub(tmp_path, monkeypatch, 'echo "qsub: timed out" >&2; exit 1')
    Cluster.objects.update(grace_period=600)
    submit("true", plan=[{"id": "a"}, {"id": "b"}])
    turn()
    jobs = [(job.phase, bool(job.sent_at)) for job in Job.objects.all()]
    assert jobs == [("unknown", True), ("unsent", False)]


def test_a_started_job_that_is_put_back_and_held_says_so(submit, drive, pbs, monkeypatch):
    experiment = submit("sleep 600")
    drive(lambda: state_and_reason(experiment)[0] == "running")
    held = {Job.objects.get().scheduler_id: JobStatus(JobState.HELD, comment="Too many tries.")}
    monkeypatch.setattr(type(schedulers.get("pbspro")), "parse_status", lambda *_: held)
    drive(lambda: state_and_reason(experiment) == ("queued", "held"))
    assert experiment.runs.get().message == "Too many tries."


def test_a_job_that_starts_again_is_not_judged_by_its_last_ending(submit, drive, pbs):
    experiment = submit("sleep 600")
    drive(lambda: state_and_reason(experiment)[0] == "running")
    Job.objects.update(state="ended", cause="node_failure", left_at=timezone.now())
    job = Job.objects.get()
    with Path(job.directory, "journal").open("a") as file:
        file.write(f"start 1798000000 {job.scheduler_id}\nbegin 1 2 1798000001 n1\n")
    for _ in range(3):
        turn()
    assert (state_and_reason(experiment), Job.objects.get().state) == (("running", ""), "running")
