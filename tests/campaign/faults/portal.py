"""Faults of the portal's own processes, broker, database and disk."""

import signal
import time

import redis

from clusters.connections import workers
from clusters.models import Lease, Worker
from tests.campaign.watching import ask, within


def kill(name, stage, chance):
    time.sleep(chance.random())
    return stage.processes[name].kill_and_restart()


def _busy_worker(stage):
    """One that is in the middle of a cycle, with its name."""
    names = {f"worker-{_name(one)}": one for one in (stage.processes["a"], stage.processes["b"])}
    busy = Lease.objects.filter(until__isnull=False, holder__in=names)
    name = within(20, busy.values_list("holder", flat=True).first, pause=0.05)
    return names.get(name), name


def _name(worker):
    return worker.variables["QBOARD_WORKER_NAME"]


def kill_worker(stage, chance):
    worker, _ = _busy_worker(stage)
    if worker is None:
        return False
    time.sleep(chance.random() / 5)
    if chance.random() < 0.3:  # as a new container would
        worker.variables["QBOARD_WORKER_NAME"] += "x"
    return worker.kill_and_restart()


def freeze_worker(stage, chance):
    """Seen only if the other worker has taken over a cycle that this one was in."""
    names = [f"worker-{_name(stage.processes[one])}" for one in "ab"]
    within(60, lambda: Worker.objects.alive().filter(name__in=names).count() == 2)
    for _ in range(20):
        worker, name = _busy_worker(stage)
        if worker is None:
            break
        time.sleep(chance.random() / 10)
        worker.signal(signal.SIGSTOP)
        try:
            held = Lease.objects.filter(holder=name, until__isnull=False)
            if lease := ask(held.first):
                taken = Lease.objects.filter(pk=lease.pk, epoch__gt=lease.epoch + 1)
                return within(120, taken.exclude(holder=name).exists)
        finally:
            worker.signal(signal.SIGCONT)
    return False


def restart_redis(stage, chance):
    stage.redis.stop()
    time.sleep(chance.uniform(1, 4))
    stage.redis.start()
    return True


def restart_postgresql(stage, chance):
    stage.postgres.stop()
    time.sleep(chance.uniform(1, 4))
    stage.postgres.start()
    return True


def deliver(times, stage, chance):
    """Take a few messages off the queues before a worker does, and put each back so many times."""
    queues = [workers.SHARED_QUEUE, *ask(lambda: list(Worker.objects.values_list("pk", flat=True)))]
    taken = 0
    with redis.Redis.from_url(stage.redis.url) as broker:
        for _ in range(chance.randint(3, 8)):
            if found := broker.brpop(queues, timeout=2):
                taken += 1
                for _ in range(times):
                    broker.lpush(*found)
    return taken > 0


def fill_disk(stage, chance):
    """It holds the file store and the database. Seen when a write has failed for it."""
    logs = [one.log for one in stage.processes.values()]

    def refusals():
        return sum(log.read_bytes().count(b"No space left") for log in logs)

    before = refusals()
    with stage.portal_disk.full():
        seen = within(10, lambda: refusals() > before)
        time.sleep(chance.uniform(0, 2))
    if not stage.postgres.is_running:  # it gives up when its log cannot grow
        stage.postgres.start()
    return seen
