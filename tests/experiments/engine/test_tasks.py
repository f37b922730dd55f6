"""How a worker shares its threads, and what it leaves locked if it freezes."""

from datetime import timedelta

import psycopg
import pytest
from django.contrib.auth.models import User
from django.db.models import F
from django.db.utils import ConnectionHandler
from django.utils import timezone
from environ import Env

from clusters.connections import workers
from clusters.models import Account, Cluster, Lease
from experiments.engine import lease, tasks
from experiments.engine.account_queue import AccountQueue


def taken(turns):
    return list(iter(turns.take, None))


def test_dead_clusters_together_leave_threads_for_the_others(settings):
    settings.CELERY_WORKER_CONCURRENCY = 8
    turns = AccountQueue()
    for cluster, failing in ((1, True), (2, True), (3, False)):
        for account in range(10 * cluster, 10 * cluster + 5):
            turns.add(account, cluster, failing=failing)
    assert taken(turns) == [10, 11, 12, 13, 30, 31, 32]
    turns.finish(30)
    assert taken(turns) == [33]


def test_an_account_has_one_thread_and_one_place_in_line():
    turns = AccountQueue()
    turns.add(1, 1, failing=False)
    assert taken(turns) == [1]
    for _ in range(3):
        turns.add(1, 1, failing=False)
    assert taken(turns) == []
    turns.finish(1)
    assert taken(turns) == [1]
    turns.finish(1)
    assert taken(turns) == []


def test_a_thread_serves_those_that_found_none_free(settings, monkeypatch, db):
    settings.CELERY_WORKER_CONCURRENCY = 2
    cluster, served = Cluster.objects.create(name="site", scheduler="direct"), []
    first, *others = [
        Account.objects.create(user=User.objects.create(username=name), cluster=cluster).pk
        for name in "abc"
    ]

    def serve(account_id):
        if account_id == first:
            for other in others * 2:
                tasks.sync(other)
        served.append(account_id)

    monkeypatch.setattr(tasks, "_sync_account", serve)
    monkeypatch.setattr(tasks, "close_old_connections", lambda: None)
    tasks.sync(first)
    assert served == [first, *others]


@pytest.mark.parametrize(("threads", "order", "wake_ups"), [(2, "aba", ""), (1, "ab", "a")])
def test_an_account_with_more_to_read_goes_behind_those_that_wait(
    settings, monkeypatch, db, threads, order, wake_ups
):
    settings.CELERY_WORKER_CONCURRENCY = threads
    cluster, served, sent = Cluster.objects.create(name="site", scheduler="direct"), [], []
    ids = {
        name: Account.objects.create(user=User.objects.create(username=name), cluster=cluster).pk
        for name in "ab"
    }

    def serve(account_id):
        served.append(account_id)
        if is_first := len(served) == 1:
            tasks.sync(ids["b"])
        return is_first

    monkeypatch.setattr(tasks, "_sync_account", serve)
    monkeypatch.setattr(tasks, "close_old_connections", lambda: None)
    monkeypatch.setattr(workers, "send", lambda task, account_id: sent.append(account_id))
    tasks.sync(ids["a"])
    assert (served, sent) == ([ids[name] for name in order], [ids[name] for name in wake_ups])


def test_a_wake_up_is_repeated_only_for_a_new_cycle_or_after_a_while(account, monkeypatch):
    sent = []
    monkeypatch.setattr(workers, "send", lambda task, pk, is_urgent, queue: sent.append(pk))
    monkeypatch.setattr(tasks, "close_old_connections", lambda: None)
    monkeypatch.setattr(tasks, "_woken_at", {})
    monkeypatch.setattr(tasks, "RESEND_SECONDS", 3600)
    Lease.objects.update_or_create(account=account, defaults={"due_at": timezone.now()})
    tasks.tick()
    tasks.tick()
    assert sent == [account.pk]
    Lease.objects.update(epoch=F("epoch") + 1)
    tasks.tick()
    assert len(sent) == 2
    monkeypatch.setattr(tasks, "RESEND_SECONDS", 0)
    tasks.tick()
    assert len(sent) == 3


@pytest.mark.service
def test_a_frozen_worker_s_locks_are_released(postgres, monkeypatch, django_db_blocker):
    monkeypatch.setattr(lease, "DURATION", timedelta(seconds=0.5))
    frozen = ConnectionHandler({"default": Env.db_url_config(postgres.url)})["default"]
    with django_db_blocker.unblock(), psycopg.connect(postgres.url, autocommit=True) as other:
        tasks.limit_idle_transactions(frozen)
        frozen.cursor().execute("BEGIN; SELECT pg_advisory_xact_lock(1)")
        other.execute("SET lock_timeout = '60s'")
        assert other.execute("SELECT 1, pg_advisory_xact_lock(1)").fetchone()[0] == 1
        frozen.close()
