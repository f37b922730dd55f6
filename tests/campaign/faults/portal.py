"""Faults of the portal's own processes, broker, database and disk."""

import os
import signal
import time
from contextlib import suppress

import redis

from clusters.connections import workers
from clusters.models import Lease, Worker
from clusters.models.work import FURTHER_PROCESS
from tests.campaign.database import retry_query, wait_up_to


def kill(name, testbed, rng):
    time.sleep(rng.random())
    return testbed.processes[name].kill_and_restart()


def _busy_worker(testbed):
    """One that is in the middle of a cycle, with its name."""
    names = {
        f"worker-{_name(one)}{suffix}": one
        for one in (testbed.processes["a"], testbed.processes["b"])
        for suffix in ("", f"{FURTHER_PROCESS}2")
    }
    busy = Lease.objects.filter(until__isnull=False, holder__in=names)
    name = wait_up_to(20, busy.values_list("holder", flat=True).first, pause=0.05)
    return names.get(name), name


def _name(worker):
    return worker.variables["QBOARD_WORKER_NAME"]


def kill_worker(testbed, rng):
    worker, _ = _busy_worker(testbed)
    if worker is None:
        return False
    time.sleep(rng.random() / 5)
    if rng.random() < 0.3:  # as a new container would
        worker.variables["QBOARD_WORKER_NAME"] += "x"
    return worker.kill_and_restart()


def kill_worker_process(testbed, rng):
    """One of a worker's several processes, which the worker must replace."""
    worker = testbed.processes["b"]
    if not (children := wait_up_to(30, worker.children)):
        return False
    with suppress(ProcessLookupError):
        os.kill(rng.choice(children), signal.SIGKILL)
    return wait_up_to(20, lambda: set(worker.children()) - set(children))


def freeze_worker(testbed, rng):
    """Seen only if the other worker has taken over a cycle that this one was in."""
    names = [f"worker-{_name(testbed.processes[one])}" for one in "ab"]
    wait_up_to(60, lambda: Worker.objects.alive().filter(name__in=names).count() == 2)
    for _ in range(20):
        worker, name = _busy_worker(testbed)
        if worker is None:
            break
        time.sleep(rng.random() / 10)
        worker.signal(signal.SIGSTOP)
        try:
            held = Lease.objects.filter(holder=name, until__isnull=False)
            if lease := retry_query(held.first):
                taken = Lease.objects.filter(pk=lease.pk, epoch__gt=lease.epoch + 1)
                return wait_up_to(120, taken.exclude(holder=name).exists)
        finally:
            worker.signal(signal.SIGCONT)
    return False


def restart_redis(testbed, rng):
    testbed.redis.stop()
    time.sleep(rng.uniform(1, 4))
    testbed.redis.start()
    return True


def restart_postgresql(testbed, rng):
    testbed.postgres.stop()
    time.sleep(rng.uniform(1, 4))
    testbed.postgres.start()
    return True


def deliver(times, testbed, rng):
    """Take a few messages off the queues before a worker does, and put each back so many times."""
    queues = [
        workers.SHARED_QUEUE,
        *retry_query(lambda: list(Worker.objects.values_list("pk", flat=True))),
    ]
    taken = 0
    with redis.Redis.from_url(testbed.redis.url) as broker:
        for _ in range(rng.randint(3, 8)):
            if found := broker.brpop(queues, timeout=2):
                taken += 1
                for _ in range(times):
                    broker.lpush(*found)
    return taken > 0


def fill_disk(testbed, rng):
    """It holds the file store and the database. Seen when a write has failed for it."""
    logs = [one.log for one in testbed.processes.values()]

    def refusals():
        return sum(log.read_bytes().count(b"No space left") for log in logs)

    before = refusals()
    with testbed.portal_disk.full():
        seen = wait_up_to(10, lambda: refusals() > before)
        time.sleep(rng.uniform(0, 2))
    if not testbed.postgres.is_running:  # it gives up when its log cannot grow
        testbed.postgres.start()
    return seen
