"""Times and costs come from the job's clock, whatever the portal's does."""

import os
import signal
import time
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest
from django.utils import timezone

from clusters.connections import workers
from clusters.models import Cluster, Lease, Request, Worker
from clusters.worker import requests
from experiments import remote
from experiments.engine import cycle, lease
from experiments.engine.ingest import journal
from experiments.models import Job, Run
from experiments.services import actions
from portal.celery import app
from portal.server import beat
from tests.cast import all_done, logs, turn
from tests.experiments.engine.multi_run import GATE, release, rows, states, verdict
from tests.services import wait_for

DAY = 86400
JUMPS = pytest.mark.parametrize("seconds", [3 * DAY, -3 * DAY], ids=["forwards", "back"])
T = 1_700_000_000


@pytest.fixture
def jump(monkeypatch):
    """jump(seconds) sets the portal's clock, and neither the cluster's nor the monotonic one."""

    class Clock(datetime):
        ahead = timedelta()

        @classmethod
        def now(cls, tz):
            return datetime.now(tz) + cls.ahead

    def jump(seconds):
        Clock.ahead += timedelta(seconds=seconds)

    monkeypatch.setattr(timezone, "datetime", Clock)
    return jump


def fresh(row):
    return type(row).objects.get(pk=row.pk)


def test_a_run_s_time_leaves_out_the_wait_for_the_portal_and_for_a_rerun(
    submit, drive, owner, jump
):
    experiment = submit('if mkdir "$QBOARD_CHECKPOINT_DIR/once"; then exit 1; fi')
    drive()
    jump(300)
    actions.rerun_failed(experiment, owner)
    drive()
    run = experiment.runs.get()
    first, second = run.attempts.all()
    spent = (first.ended_at - first.started_at) + (second.ended_at - second.started_at)
    assert (run.state, run.seconds) == ("succeeded", round(spent.total_seconds(), 3))
    assert (run.started_at, run.finished_at) == (first.started_at, second.ended_at)
    assert fresh(experiment).finished_at == second.ended_at


@JUMPS
def test_a_jump_neither_stalls_a_run_nor_spends_its_node_hours(submit, drive, jump, seconds):
    experiment = submit(
        f"{GATE} echo result: 1", max_node_hours=1, plan=rows("a", "b"), max_concurrent=1
    )
    drive(lambda: states(experiment)["running"])
    jump(seconds)

    def only_when_due():
        cycle.sync(experiment.account)
        return True

    def has_polled():
        answered = Lease.objects.get().answered_at
        return abs(answered - timezone.now()) < timedelta(hours=1)

    wait_for(lambda: only_when_due() and has_polled(), "a poll")
    run = experiment.runs.get(state="running")
    assert 0 < run.seconds < 600
    assert 0 < run.attempts.get().seconds < 600
    release(experiment)
    wait_for(lambda: only_when_due() and all_done(), lambda: states(experiment))
    assert (states(experiment), verdict(experiment)) == ({"succeeded": 2}, ("succeeded", ""))
    for job in Job.objects.all():
        assert job.node_seconds == pytest.approx((job.ended_at - job.started_at).total_seconds())


def test_a_killed_run_ends_with_its_heartbeat_and_a_jump_does_not_lose_it_early(
    submit, drive, jump
):
    Cluster.objects.update(grace_period=600)
    experiment = submit("echo up; sleep 600")
    drive(lambda: logs(experiment.runs.get()) == ["up\n"])
    job = Job.objects.get()
    os.killpg(int(job.scheduler_id), signal.SIGKILL)
    died_at = job.started_at + timedelta(seconds=4900)
    Path(job.directory, "alive").write_text(f"{died_at.timestamp():.6f}\n")
    drive(Job.objects.filter(state="gone").exists)
    jump(DAY)
    for _ in range(4):
        turn()
    assert states(experiment) == {"running": 1}
    Cluster.objects.update(grace_period=0)
    drive()
    run = experiment.runs.get()
    assert (run.state, run.finished_at) == ("lost", died_at)
    assert run.seconds == pytest.approx((died_at - run.started_at).total_seconds(), abs=0.001)
    assert fresh(job).node_seconds == pytest.approx(4900)


def test_a_running_job_is_timed_by_its_own_clock_where_the_login_node_s_differs(
    submit, drive, monkeypatch
):
    real = remote.source
    behind = "\nqboard_now() { qboard_time=$(($(date +%s) - 86400)); }\n"
    monkeypatch.setattr(remote, "source", lambda name: real(name) + behind * (name == "job.sh"))
    experiment = submit("sleep 600", max_node_hours=1)
    drive(lambda: states(experiment)["running"] and Job.objects.get().node_seconds >= 1)
    turn()
    run = experiment.runs.get()
    assert (run.state, run.seconds < 600, Job.objects.get().node_seconds < 600) == (
        "running",
        True,
        True,
    )


def test_the_queue_between_two_starts_of_a_job_is_neither_timed_nor_charged(submit):
    experiment = submit("true", resources={"walltime": "1h"})
    job = Job.objects.create(experiment=experiment, cpus=2, nodes=2, scheduler_id="7")
    job.attempts.create(run=experiment.runs.get(), number=1)
    job.alive_at = datetime.fromtimestamp(T + 1020, UTC)  # a poll saw its second start
    lines = [f"start {T} 7", f"begin 1 1 {T + 1} n1", f"alive {T + 50}"]
    lines += [f"start {T + 1000} 7", f"begin 1 2 {T + 1001} n1"]
    journal.apply(job, "\n".join(lines).encode())
    assert job.node_seconds == 2 * (50 + 20)
    journal.apply(job, f"end 1 2 {T + 1031} 0 - - -\nclose {T + 1032} -".encode())
    run = experiment.runs.get()
    assert [attempt.seconds for attempt in run.attempts.all()] == [49, 30]
    assert (run.seconds, job.node_seconds) == (79, 2 * (50 + 32))


def test_the_database_sorts_by_the_time_that_is_shown(submit):
    experiment = submit("true", plan=[{"n": n} for n in range(5)])
    now, minute = timezone.now(), timedelta(minutes=1)
    long_ago, behind = now - 999 * minute, -60 * minute
    rows = [
        {"started_at": long_ago, "time_spent": 10 * minute, "running_since": now - 30 * minute},
        {"started_at": now - 30 * minute + behind, "clock_offset": behind},
        {"started_at": long_ago, "time_spent": 20 * minute, "finished_at": now},
        {"started_at": long_ago, "finished_at": long_ago + 10 * minute},
    ]
    for number, fields in enumerate(rows, 1):
        experiment.runs.filter(number=number).update(**fields)
    runs = experiment.runs.order_by(Run.seconds_expression().asc(nulls_last=True))
    assert [run.seconds and run.seconds // 60 for run in runs] == [10, 20, 30, 40, None]


def test_what_a_dead_worker_held_is_taken_over_after_the_clock_is_set_back(account, jump):
    Worker.objects.create(name="dead", seen_at=timezone.now())
    Lease.objects.create(account=account, holder="dead", until=timezone.now() + lease.DURATION)
    assert not lease.due()
    assert not workers.claim_account(account.pk)
    jump(-DAY)
    assert workers.claim_account(account.pk)
    assert lease.due()


def test_a_request_is_served_after_the_clock_is_set_back(account, jump, monkeypatch):
    monkeypatch.setitem(requests._kinds, "ping", (lambda request: {}, timedelta(minutes=1)))
    request = requests.create(account, "ping")
    jump(-DAY)
    requests.resend_lost()
    requests.serve(request.pk)
    assert fresh(request).state == Request.State.DONE


def test_beat_goes_by_the_monotonic_clock(monkeypatch):
    sent, now = [], time.monotonic()
    monkeypatch.setattr(beat.BeatScheduler, "producer", None)
    monkeypatch.setattr(
        beat.BeatScheduler, "apply_entry", lambda _, it, producer: sent.append(it.task)
    )
    scheduler = beat.BeatScheduler(app)
    for second in range(11):
        with monkeypatch.context() as patch:
            patch.setattr(time, "monotonic", lambda: int(now) + second)  # noqa: B023
            assert scheduler.tick() == 1
    assert sorted(sent) == ["notify"] + ["tick"] * 10
