"""How a worker shares its threads, and what it leaves locked if it freezes."""

from contextlib import ExitStack
from datetime import timedelta

import psycopg
import pytest
from django.contrib.auth.models import User
from django.db.utils import ConnectionHandler
from environ import Env

from clusters.models import Account, Cluster, Lease
from experiments.engine import lease, tasks


def test_dead_clusters_together_leave_threads_for_the_others(db, settings):
    settings.CELERY_WORKER_CONCURRENCY = 4
    users = [User.objects.create(username=name) for name in "abc"]
    granted = {}
    with ExitStack() as running:
        for name, failures in (("dead", 3), ("also-dead", 1), ("alive", 0)):
            cluster = Cluster.objects.create(name=name, scheduler="direct")
            for user in users:
                account = Account.objects.create(user=user, cluster=cluster, username="x")
                Lease.objects.create(account=account, failures=failures)
                got = running.enter_context(tasks._thread_for(account))
                granted[name] = granted.get(name, 0) + got
    assert granted == {"dead": 2, "also-dead": 0, "alive": 2}
    assert not +tasks._busy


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
