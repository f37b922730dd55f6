"""What an administrator's changes do to work that is under way."""

from pathlib import Path

import pytest
from django.contrib.auth.models import User
from django.db.models import F

from clusters.connections import logins, pool
from clusters.connections.accounts import create_account
from clusters.errors import LoginRefused, Unreachable
from clusters.models import Cluster, Usage
from experiments.engine.steps import withdraw
from experiments.models import Event, Job
from experiments.queries.overview import overview
from experiments.services import submission
from tests.cast import turn
from tests.experiments.engine.multi_run import GATE, is_alive, release, rows, states, verdict
from tests.experiments.engine.test_ways_out import commit_jobs
from tests.services import wait_for


def deactivate(user):
    user.is_active = False
    user.save()


def disconnect(patch):
    def refuse(*arguments):
        raise Unreachable("No route to it.")

    pool.close_all()
    patch.setattr(logins, "_open", refuse)


@pytest.mark.parametrize(
    "way", [deactivate, lambda user: User.objects.update(is_active=False)], ids=["save", "update"]
)
def test_a_deactivated_user_s_jobs_are_ended_and_charged_before_the_login_is_dropped(
    submit, drive, account, owner, way
):
    experiment = submit("sleep 600", plan=rows("a", "b"), max_concurrent=1)
    drive(lambda: states(experiment)["running"])
    way(owner)
    with pytest.raises(LoginRefused):
        pool.connect(account, ask=lambda challenge: [])
    drive()
    job = Job.objects.get()
    assert (states(experiment), verdict(experiment)[0]) == ({"cancelled": 2}, "cancelled")
    assert {run.message for run in experiment.runs.all()} == {"owner was deactivated."}
    assert job.node_seconds == pytest.approx((job.ended_at - job.started_at).total_seconds())
    wait_for(lambda: not is_alive(job.scheduler_id), "the job to go")
    with pytest.raises(LoginRefused):
        pool.connect(account)


def test_a_deactivated_user_s_job_is_ended_once_its_cluster_is_back(
    submit, drive, account, owner, monkeypatch
):
    experiment = submit("sleep 600", resources={"ranks_per_node": 3})
    drive(lambda: states(experiment)["running"])
    with monkeypatch.context() as patch:
        disconnect(patch)
        deactivate(owner)
        turn()
        assert "when the cluster can be reached" in experiment.runs.get().message
        Event.objects.update(at=F("at") - withdraw.CANCEL_TIMEOUT)
        turn()
        assert "may still be running" in experiment.runs.get().message
    drive()
    job, run = Job.objects.get(), experiment.runs.get()
    assert (job.signal, run.state) == ("TERM", "cancelled")
    assert job.node_seconds == pytest.approx((job.ended_at - job.started_at).total_seconds())


def test_a_job_that_cannot_be_ended_does_not_hold_its_slots_for_ever(submit, drive, account, owner):
    admin = User.objects.create_superuser("admin")
    create_account(admin, account.cluster, "admin")
    experiment = submit("sleep 600", resources={"ranks_per_node": 3})
    drive(lambda: states(experiment)["running"])
    owner.is_superuser = False  # which the local cluster needs
    deactivate(owner)
    document = {"name": "next", "cluster": "local", "command": "true"}
    other = submission.submit(admin, document | {"resources": {"ranks_per_node": 2}})
    drive(lambda: other.runs.get().finished)
    assert "may still be running" in experiment.runs.get().message


def test_jobs_keep_their_scheduler_and_waiting_runs_get_the_new_one(
    submit, drive, account, request, tmp_path
):
    experiment = submit(GATE, plan=rows("a", "b", "c"), resources={"walltime": "10m"})
    Cluster.objects.update(max_jobs=1, grace_period=0)
    drive(lambda: states(experiment)["running"])
    Cluster.objects.update(max_jobs=2)
    commit_jobs(account)  # the second is written for the old scheduler, and not yet sent
    request.getfixturevalue("pbs")
    Cluster.objects.update(workdir=str(tmp_path / "elsewhere"), grace_period=1)
    drive(lambda: states(experiment)["running"] == 2)
    first = Job.objects.first()
    drive(lambda: Job.objects.first().checked_at > first.checked_at)
    assert Job.objects.first().state == "running"
    release(experiment)
    drive()
    assert states(experiment) == {"succeeded": 3}
    used = [run.attempts.get().job for run in experiment.runs.all()]
    assert [job.scheduler.name for job in used] == ["direct", "pbspro", "pbspro"]
    assert ["#PBS" in job.script for job in used] == [False, True, True]


def test_a_job_that_the_new_host_does_not_list_is_not_lost_while_it_is_alive(submit, drive):
    experiment = submit(GATE)
    drive(lambda: states(experiment)["running"])
    Job.objects.update(scheduler_id="1")  # no job's process on this host
    drive(Job.objects.filter(state="gone").exists)
    Job.objects.update(left_at=F("left_at") - withdraw.CANCEL_TIMEOUT)
    job = Job.objects.get()
    heartbeat, known = Path(job.directory, "alive"), job.alive_at.timestamp()
    wait_for(lambda: float(heartbeat.read_text()) > known + 0.01, "a heartbeat")
    Job.objects.update(history_asked_at=F("asked_at") + withdraw.CANCEL_TIMEOUT)
    turn()
    turn()
    assert states(experiment) == {"running": 1}
    release(experiment)
    drive()
    assert states(experiment) == {"succeeded": 1}


def test_nothing_counts_as_checked_or_asked_without_a_connection(submit, drive, owner, monkeypatch):
    def shown():
        calls = sum(Usage.objects.values_list("scheduler_calls", flat=True))
        return overview(User.objects.get()).clusters[0].checked_at, calls

    experiment = submit("sleep 600")
    drive(lambda: states(experiment)["running"])
    before = shown()
    with monkeypatch.context() as patch:
        disconnect(patch)
        turn()
        assert shown() == before
    turn()
    assert (shown()[0] > before[0], shown()[1]) == (True, before[1] + 1)
