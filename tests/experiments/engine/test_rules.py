"""The rules of the sync cycle, each shown against the fault that it guards against."""

import os
import subprocess
from datetime import timedelta
from pathlib import Path

import pytest
from django.db import connection
from django.db.models import F, Sum
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from clusters.connections import workers
from clusters.models import Cluster, Lease, Usage, Worker
from experiments.engine import cycle, lease
from experiments.engine.ingest import journal, read_budget
from experiments.engine.steps import dispatch, freeze
from experiments.engine.steps.submit import submit as send_jobs
from experiments.metrics import store
from experiments.models import Attempt, Job, Stream
from experiments.services import actions
from tests.cast import turn
from tests.experiments.engine.manual_cycle import LEDGER, begin, executions, wrap_qsub
from tests.services import wait_for


def test_a_cycle_that_lost_its_lease_writes_nothing(submit, drive, account):
    experiment = submit(LEDGER)
    stale = begin(account)
    freeze.freeze(stale)
    assert lease.acquire(account) is None
    Lease.objects.update(until=timezone.now() - timedelta(seconds=1))
    drive()
    later = submit(LEDGER)
    with pytest.raises(lease.LeaseLost):
        freeze.freeze(stale)
    later.refresh_from_db()
    assert (executions(experiment), later.directory) == (1, "")


def test_a_repeated_wake_up_does_nothing(submit, account, commands):
    submit("sleep 600")
    Cluster.objects.update(file_interval=600, poll_interval=600)
    account.refresh_from_db()
    turn()
    Lease.objects.update(due_at=timezone.now() + timedelta(minutes=10))
    commands.clear()
    assert cycle.sync(account) is False
    assert commands == []


def test_an_account_stays_with_its_worker_until_that_dies(account):
    other = Worker.objects.create(name="worker-other", seen_at=timezone.now())
    Lease.objects.create(account=account, holder=other.name)
    assert not workers.claim_account(account.pk)
    Worker.objects.update(seen_at=timezone.now() - timedelta(minutes=1))
    assert workers.claim_account(account.pk)


def test_an_idle_account_sends_nothing(submit, drive, commands):
    submit("true")
    drive()
    commands.clear()
    turn()
    assert commands == []
    assert Lease.objects.get().due_at is None


@pytest.mark.parametrize("after", [False, True], ids=["before", "after"])
def test_a_connection_cut_around_the_submission_runs_it_once(submit, drive, pbs, commands, after):
    commands.cut("qsub", after=after)
    experiment = submit(LEDGER)
    drive()
    assert experiment.runs.get().state == "succeeded"
    assert executions(experiment) == 1
    assert sum(call.startswith("qsub") for call in map(str, pbs.calls())) == 1


def test_a_job_whose_answer_was_lost_is_found_by_name(submit, drive, pbs, tmp_path, monkeypatch):
    wrap_qsub(tmp_path, monkeypatch, 'real "$@" >/dev/null; echo "qsub: timed out" >&2; exit 1')
    Cluster.objects.update(grace_period=600)
    pbs.pause()
    experiment = submit(LEDGER)
    drive(lambda: experiment.runs.get().state == "queued")
    assert list(Job.objects.get().events.values_list("kind", flat=True)[:2]) == [
        "unknown",
        "accepted",
    ]
    pbs.resume()
    drive()
    assert (executions(experiment), Job.objects.get().tries) == (1, 1)


def test_a_job_that_never_arrives_is_given_up(submit, drive, pbs, tmp_path, monkeypatch):
    wrap_qsub(tmp_path, monkeypatch, 'echo "qsub: timed out" >&2; exit 1')
    Cluster.objects.update(grace_period=0)
    experiment = submit(LEDGER)
    drive()
    run = experiment.runs.get()
    assert (run.state, run.reason) == ("failed", "refused")
    assert "3 tries" in run.message
    assert Path(Job.objects.get().directory, "cancel").exists()


def test_a_duplicate_job_exits_without_running(submit, drive, pbs, tmp_path, monkeypatch):
    wrap_qsub(tmp_path, monkeypatch, 'real "$@" >/dev/null; real "$@"')
    experiment = submit(LEDGER)
    drive()
    assert experiment.runs.get().state == "succeeded"
    assert (executions(experiment), experiment.runs.get().attempts.count()) == (1, 1)


def test_a_cancelled_job_that_starts_anyway_runs_nothing(submit, drive, pbs, owner):
    pbs.pause()
    experiment = submit(LEDGER)
    drive(lambda: experiment.runs.get().state == "queued")
    actions.cancel(experiment, owner)
    drive()
    job = Job.objects.get()
    subprocess.run(["bash", f"{job.directory}/job.sh"], env=os.environ | {"PBS_JOBID": "7.x"})
    assert "close" in Path(job.directory, "journal").read_text()
    assert (experiment.runs.get().state, executions(experiment)) == ("cancelled", 0)


def test_a_scheduler_that_is_down_changes_no_state(submit, drive, pbs):
    Cluster.objects.update(grace_period=0)
    pbs.pause()
    experiment = submit(LEDGER)
    drive(lambda: Job.objects.filter(state="queued").exists())
    pbs.stop()
    for _ in range(4):
        turn()
    assert experiment.runs.get().state == "queued"
    assert "does not answer" in Lease.objects.get().poll_problem
    pbs.start()
    pbs.resume()
    drive()
    assert (experiment.runs.get().state, Lease.objects.get().poll_problem) == ("succeeded", "")


def test_a_reused_id_is_neither_followed_nor_cancelled(submit, drive, pbs, tmp_path, owner):
    pbs.pause()
    experiment = submit(LEDGER)
    drive(lambda: experiment.runs.get().state == "queued")
    (tmp_path / "other.sh").write_text("#!/bin/bash\n#PBS -N other\nsleep 600\n")
    stranger = subprocess.check_output(["qsub", "other.sh"], cwd=tmp_path, text=True).strip()
    subprocess.check_call(["qdel", Job.objects.get().scheduler_id])
    Job.objects.update(scheduler_id=stranger)
    drive()
    assert experiment.runs.get().state == "lost"
    assert "job_state = Q" in subprocess.check_output(["qstat", "-f", stranger], text=True)


def test_a_limit_means_wait_and_runs_are_fed_in(submit, drive, pbs):
    pbs.limit(1)
    pbs.pause()
    experiment = submit("true", plan=[{"id": name} for name in "abc"])
    drive(lambda: experiment.runs.filter(state="waiting", reason="limit").exists())
    assert experiment.runs.filter(state="queued").count() == 1
    pbs.resume()
    drive()
    assert list(experiment.runs.values_list("state", flat=True)) == ["succeeded"] * 3


def test_an_account_has_no_more_jobs_than_its_limit(submit, pbs):
    Cluster.objects.update(max_jobs=3)
    pbs.pause()
    sweep = submit("true", plan=[{"n": n} for n in range(6)])
    single = submit("true")
    turn()
    turn()
    assert (sweep.jobs.count(), single.jobs.count()) == (2, 1)
    assert sweep.runs.filter(reason="limit", message__contains="3 job").count() == 4


def test_the_scheduler_is_asked_once_an_interval_under_a_cap(submit, drive, pbs):
    pbs.pause()
    submit("true")
    turn()

    def calls_in(cycles, **options):
        before = len(pbs.calls()), Usage.objects.aggregate(n=Sum("scheduler_calls"))["n"]
        for _ in range(cycles):
            turn(**options)
        made = len(pbs.calls()) - before[0]
        assert Usage.objects.aggregate(n=Sum("scheduler_calls"))["n"] - before[1] == made
        return made

    Cluster.objects.update(poll_interval=3600)
    assert calls_in(3, poll=False) == 0
    Lease.objects.update(polled_at=F("polled_at") - timedelta(hours=1))
    assert calls_in(3, poll=False) == 1
    Cluster.objects.update(max_polls_per_minute=1)
    assert calls_in(3, poll=True) == 1


def test_commands_do_not_grow_with_the_jobs(submit, drive, commands):
    Cluster.objects.update(slots=100, grace_period=600)

    def commands_with(jobs):
        experiment = submit("sleep 600", plan=[{"n": n} for n in range(jobs)])
        own = Stream.objects.filter(job__experiment=experiment, kind="lines")
        drive(lambda: own.count() == jobs)
        for stream in Stream.objects.filter(kind="lines"):
            with open(stream.remote_path, "a") as file:
                file.write('{"loss": 1}\n')
        commands.clear()
        with CaptureQueriesContext(connection) as storing:
            turn()
        assert store.visible(experiment.runs.values("pk")).count() == jobs
        sent, stored = len(commands), len(storing)

        # Nor do the queries with nothing new to read, though all are scanned and charged.
        Attempt.objects.update(scan_at=timezone.now())
        Job.objects.update(counted_to=timezone.now() - timedelta(minutes=1), node_seconds=0)
        with CaptureQueriesContext(connection) as queries:
            turn()
        assert all(60 <= job.node_seconds < 600 for job in Job.objects.all())
        return sent, len(queries), stored

    few, many = commands_with(2), commands_with(12)
    assert few[0] == many[0] == 3
    assert many[1] - few[1] < 12  # the second experiment itself costs a few
    assert many[2] - few[2] < 24  # fewer than two for each further run that wrote


def test_a_requeued_job_is_a_new_attempt_and_one_curve(submit, drive, pbs):
    points = 'for s in {}; do echo "{{\\"step\\": $s, \\"loss\\": {}}}"; done >> "$QBOARD_METRICS"'
    first, second = points.format("1 2 3", 10), points.format("3 4", 20)
    experiment = submit(
        f'if mkdir "$QBOARD_CHECKPOINT_DIR/once"; then {first}; sleep 600; else {second}; fi'
    )
    run = experiment.runs.get()
    drive(lambda: run.series.filter(count=3).exists())
    pbs.requeue(Job.objects.get().scheduler_id)
    drive()
    assert list(run.attempts.values_list("number", "outcome")) == [(1, "requeued"), (2, "")]
    curve = store.read(run.series.get())
    assert (list(curve["step"]), list(curve["value"])) == ([1, 2, 3, 4], [10, 10, 20, 20])
    assert (experiment.runs.get().state, Job.objects.count()) == ("succeeded", 1)


def test_a_failed_write_loses_no_point_and_doubles_none(submit, drive, monkeypatch, caplog):
    real, calls = store.append_many, []

    def flaky(*arguments, **options):
        real(*arguments, **options)
        calls.append(1)
        if len(calls) % 2:
            raise lease.LeaseLost

    monkeypatch.setattr(store, "append_many", flaky)
    monkeypatch.setattr(read_budget, "BYTES", 20_000)
    monkeypatch.setattr(read_budget, "LEAST_READ", 8_000)
    experiment = submit("""seq 3000 | sed 's/.*/{"step": &, "x": &}/' >> "$QBOARD_METRICS" """)
    drive()
    assert len(calls) > 6
    assert list(store.read(experiment.runs.get().series.get())["value"]) == list(range(1, 3001))


def test_a_run_is_final_only_once_its_late_files_are_read(submit, drive, account):
    Cluster.objects.update(grace_period=600)
    experiment = submit("""printf '{"loss": 1}\\n{"loss": 2}\\n' >> "$QBOARD_METRICS" """)
    first = begin(account)
    for step in (freeze.freeze, dispatch.dispatch, send_jobs):
        step(first)
    lease.release(first)
    job = Job.objects.get()
    record = Path(job.directory, "journal")
    wait_for(lambda: record.exists() and "close" in record.read_text(), "the job's end")
    (metrics,) = Path(job.experiment.directory).glob("1/1/.qboard/ranks/*.jsonl")
    whole = metrics.read_text()
    metrics.write_text(whole[:15])  # as NFS may show it
    for _ in range(4):
        turn()
    assert experiment.runs.get().state == "running"
    metrics.write_text(whole)
    drive()
    assert (experiment.runs.get().state, experiment.runs.get().objective) == ("succeeded", 2)


def test_a_garbled_journal_changes_nothing(submit, pbs):
    pbs.pause()
    experiment = submit("true")
    turn()
    lines = [b"end 1 1 x", b"begin 9 1 1798000000 n1", b"start", b"\xff\0", b"end 1 1 17980 0 -"]
    journal.apply(Job.objects.get(), b"\n".join(lines) + b"\n")
    assert experiment.runs.get().state == "queued"
    assert not experiment.runs.get().attempts.get().ended_at


def test_maintenance_sends_nothing_and_fails_nothing(submit, drive, commands):
    Cluster.objects.update(maintenance=True)
    experiment = submit("true")
    turn()
    assert (commands, experiment.runs.get().reason) == ([], "paused")
    Cluster.objects.update(maintenance=False)
    drive()
    assert experiment.runs.get().state == "succeeded"
