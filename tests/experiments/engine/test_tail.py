"""What a cycle costs when little has changed, and what brings on a control pass."""

import threading
from datetime import timedelta
from pathlib import Path

import pytest
from django.db import connection
from django.db.models import F
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from benchmarks.harness import live, standin
from clusters.connections import balancing, pool, workers
from clusters.models import Account, Cluster, Lease, Queue, Worker
from experiments.engine import cycle, lease, tasks
from experiments.engine.account_queue import AccountQueue
from experiments.engine.ingest import background
from experiments.engine.steps import freeze, poll
from experiments.models import Attempt, Experiment, Run, Series, Stream, changed_columns
from experiments.services import actions, watching
from tests.cast import turn


@pytest.fixture
def old_runs(account, tmp_path, monkeypatch):
    """old_runs(count) makes runs that are an hour old. No process stands behind them."""
    monkeypatch.setattr(poll, "_most_overdue", lambda jobs: None)
    monkeypatch.setattr(tasks, "close_old_connections", lambda: None)

    monkeypatch.setattr(background, "_rests_until", 0)

    def old_runs(count):
        made = live.with_files("local", count, str(tmp_path / str(Run.objects.count())))
        Attempt.objects.update(scan_at=timezone.now() + timedelta(hours=1))
        Cluster.objects.update(slots=None, max_jobs=Attempt.objects.count(), poll_interval=3600)
        Cluster.objects.update(file_interval=60)  # so that no cycle is followed by one at once
        Lease.objects.update(polled_at=timezone.now())
        return made

    return old_runs


def statements(account):
    """Of the whole Celery task."""
    Lease.objects.update(due_at=timezone.now())
    with CaptureQueriesContext(connection) as queries:
        tasks.sync(account.pk)
    return [query["sql"] for query in queries]


def settle(account):
    for _ in range(4):
        if len(statements(account)) <= 3:
            return
    pytest.fail("The control passes do not end.")


def write_line(stem, step):
    with Path(f"{stem}.jsonl").open("ab") as file:
        file.write(standin.line(file.name, step))


def points():
    return sum(Series.objects.filter(tag="loss").values_list("count", flat=True))


def test_a_quiet_cycle_takes_three_statements_for_any_load(account, old_runs, submit):
    def costs():
        settle(account)
        quiet = {len(statements(account)) for _ in range(6)}
        Lease.objects.update(needs_control=True)
        return quiet, len(statements(account))

    def add_waiting(count):
        for _ in range(count):
            Experiment.objects.filter(pk=submit("true").pk).update(directory="/frozen")

    old_runs(2)
    add_waiting(1)
    few = costs()
    old_runs(30)
    Attempt.objects.update(seen_at=timezone.now(), scan_at=timezone.now())  # scanned every time
    add_waiting(30)
    many = costs()
    assert few[0] == many[0] == {3}
    assert 3 < few[1] <= many[1] < few[1] + 15  # for the scans, and a second running experiment


def test_new_output_writes_only_changed_columns_and_runs_no_control_step(account, old_runs):
    def cost_of_a_line(made, step):
        for _, stem in made:
            write_line(stem, step)
        return statements(account)

    made = old_runs(12)
    watching.watch(Experiment.objects.get())
    cost_of_a_line(made, 0)
    settle(account)
    few, many = cost_of_a_line(made[:1], 1), cost_of_a_line(made, 2)
    assert points() == 25
    assert len(many) <= len(few) + 3 <= 30
    writes = " ".join(it for it in many if "UPDATE" in it)
    assert ('"offset"' in writes, '"path"' in writes, '"tag"' in writes) == (True, False, False)
    assert len(statements(account)) == 3


@pytest.mark.parametrize("need", ["its turn", "a visit", "a rule", "its end"])
def test_an_old_run_is_read_seldom_until_something_needs_it(account, old_runs, client, need):
    ((run, stem),) = old_runs(1)
    settle(account)
    write_line(stem, 0)
    assert {len(statements(account)) for _ in range(6)} == {3}
    assert points() == 0
    attempt = Attempt.objects.get()
    if need == "its turn":
        Attempt.objects.update(scan_at=timezone.now())
        workers.wake(account.pk)
    elif need == "a visit":
        client.force_login(account.user, "django.contrib.auth.backends.ModelBackend")
        assert client.get(f"/api/v1/runs/{run}/metrics/").status_code == 200
    elif need == "a rule":
        document = Experiment.objects.get().document | {"metrics": {"stop_on_nan": True}}
        Experiment.objects.update(document=document)
        workers.wake(account.pk)
    else:
        end = f"end 1 1 {timezone.now().timestamp():.0f} 0 - - -\n"
        Path(attempt.job.directory, "journal").write_text(end)
        statements(account)
    statements(account)
    assert points() == 1
    if need == "its turn":
        assert Attempt.objects.get().scan_at < timezone.now() + timedelta(seconds=121)


def test_a_busy_worker_puts_off_unwatched_runs_but_not_for_ever(account, old_runs):
    ((_, stem),) = old_runs(1)
    write_line(stem, 0)
    with background.turn(is_wanted=True):  # as another account's cycle would hold it
        for minutes, expected in ((7, 0), (9, 1)):
            Attempt.objects.update(scan_at=timezone.now() - timedelta(minutes=minutes))
            workers.wake(account.pk)
            statements(account)
            assert points() == expected


def test_the_scheduler_is_asked_less_often_about_unwatched_runs(account, old_runs, monkeypatch):
    def asks_after(hours):
        settle(account)
        asked.clear()
        Lease.objects.update(polled_at=timezone.now() - timedelta(hours=hours))
        statements(account)
        Lease.objects.update(polled_at=timezone.now())
        return bool(asked)

    old_runs(1)
    monkeypatch.setattr(poll, "_most_overdue", (asked := []).append)
    assert (asks_after(2), asks_after(3)) == (False, True)
    watching.watch(Experiment.objects.get())
    assert asks_after(1)


def test_the_periodic_control_pass_finds_a_change_that_woke_nobody(account, old_runs, monkeypatch):
    old_runs(1)
    monkeypatch.setattr(cycle, "CONTROL_INTERVAL", 100)
    settle(account)
    Run.objects.update(stop_reason="cancelled")
    statements(account)
    assert not Attempt.objects.get().job.cancel_wanted
    later = timezone.now() + timedelta(seconds=100)
    monkeypatch.setattr(timezone, "now", lambda: later)
    monkeypatch.setattr("experiments.engine.clocks.has_jumped", lambda origin: False)
    statements(account)
    assert Attempt.objects.get().job.cancel_wanted


def test_nothing_is_remembered_across_another_worker_s_cycle(account, old_runs):
    ((_, stem),) = old_runs(1)
    watching.watch(Experiment.objects.get())
    settle(account)
    Path(f"{stem}.other").write_bytes(standin.line(".jsonl", 0))
    Stream.objects.filter(kind="lines").update(path=f"{standin.RANK_FILE}.other")
    Lease.objects.update(epoch=F("epoch") + 1)
    statements(account)
    assert points() == 1


def test_a_freed_slot_goes_to_another_account_s_run(account, submit, drive, teammate, owner):
    Cluster.objects.update(slots=1)
    teammate.is_superuser = True
    teammate.save()
    other = Account.objects.create(user=teammate, cluster=account.cluster, username="owner")
    first = submit("sleep 600")
    drive(first.runs.filter(state="running").exists)
    second = submit("true")
    Experiment.objects.filter(pk=second.pk).update(account=other)
    workers.wake(other.pk)
    drive(second.runs.filter(reason="limit").exists)
    turn()
    actions.cancel(first, owner)
    drive()
    assert second.runs.get().state == "succeeded"


def test_accounts_that_are_stuck_do_not_keep_waking_each_other(
    account, submit, teammate, monkeypatch
):
    monkeypatch.setattr(freeze, "_freeze", lambda cycle, experiment: cycle.schedule_next(60))
    other = Account.objects.create(user=teammate, cluster=account.cluster, username="owner")
    submit("true")
    Experiment.objects.filter(pk=submit("true").pk).update(account=other)
    turn()
    turn()
    assert not lease.due()


def test_a_raised_limit_of_a_queue_brings_on_a_control_pass(
    account, old_runs, django_capture_on_commit_callbacks
):
    old_runs(1)
    queue = Queue.objects.create(cluster=account.cluster, name="batch", max_jobs=1)
    settle(account)
    with django_capture_on_commit_callbacks(execute=True):
        queue.max_jobs = 2
        queue.save()
    assert len(statements(account)) > 3


@pytest.mark.parametrize("file", [{"kind": "trainer"}, {"kind": "table"}, {"rewritten": []}])
def test_an_old_run_whose_files_may_soon_be_gone_is_read_promptly(account, old_runs, file):
    ((_, stem),) = old_runs(1)
    Stream.objects.filter(kind="log").update(**file)
    Stream.objects.update(grew_at=timezone.now())
    settle(account)
    write_line(stem, 0)
    statements(account)
    assert points() == 1


def test_a_silence_of_all_workers_ends_no_login_that_a_person_made(account):
    def is_left_alone():
        pool.close_stale()
        account.refresh_from_db()
        return account.status == Account.Status.OK and not workers.claim_account(account.pk)

    before = timezone.now() - timedelta(minutes=10)
    for name in ("other", workers.worker_name()):
        Worker.objects.create(name=name, seen_at=before)
    Worker.objects.create(name="long dead", seen_at=before - timedelta(minutes=10))
    Lease.objects.create(account=account, holder="other")
    Account.objects.update(is_interactive=True, status=Account.Status.OK)
    assert is_left_alone()
    Worker.objects.record_heartbeat(workers.worker_name())
    assert is_left_alone()
    assert Worker.objects.alive().count() == 2
    Worker.objects.filter(name="other").update(seen_at=before)
    Worker.objects.record_heartbeat(workers.worker_name())
    assert not is_left_alone()


def test_a_user_s_action_goes_ahead_of_routine_cycles(monkeypatch):
    monkeypatch.setattr("experiments.engine.account_queue.HEAD_START", 60)
    queue, finished = AccountQueue(), []
    for account in (1, 2, 3, 4):
        queue.add(account, 1, failing=False)
    queue.add(3, 1, failing=False, urgent=True)
    queue.add(3, 1, failing=False)
    assert queue.take() == 3
    threading.Timer(0.05, lambda: (finished.append(3), queue.finish(3))).start()
    assert (list(iter(queue.take, None)), finished) == ([1, 2, 4], [3])


def test_a_new_worker_gets_its_share_but_no_login_that_a_person_made(django_user_model):
    site, now = Cluster.objects.create(name="site", scheduler="slurm"), timezone.now()
    for n in range(10):
        user = django_user_model.objects.create(username=str(n))
        account = Account.objects.create(user=user, cluster=site, is_interactive=n < 3)
        until = now if n == 3 else None
        Lease.objects.create(account=account, holder=workers.worker_name(), due_at=now, until=until)
    Worker.objects.create(name="new", seen_at=now)
    for _ in range(2):
        balancing.hand_over_surplus()
    moved = Lease.objects.filter(holder="new")
    assert moved.count() == moved.filter(account__is_interactive=False, until=None).count() == 5


def test_a_column_that_is_changed_in_place_or_changed_back_is_saved(old_runs):
    old_runs(1)
    (stream,) = changed_columns.tracked(Stream.objects.filter(kind="log"))
    Stream.objects.update(host="set meanwhile")
    stream.shifts["1"], stream.offset = 5, 9
    changed_columns.save([stream])
    stream.offset = 0
    changed_columns.save([stream])
    saved = Stream.objects.get(kind="log")
    assert (saved.shifts, saved.offset, saved.host) == ({"1": 5}, 0, "set meanwhile")
