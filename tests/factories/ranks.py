"""A running run of many ranks, eight to a node, each with a log and two curves."""

from datetime import timedelta

import numpy as np
from django.utils import timezone

from experiments.files import filestore
from experiments.metrics import store
from experiments.models import Series, Stream
from experiments.models.usage import NodeUsage
from experiments.readers.points import POINT
from experiments.readers.usage import NodeRecord, Sample
from tests.factories.experiments import add_experiment, add_run
from tests.factories.jobs import change

STEPS = 200


def add_ranks(account, project, count):
    experiment = add_experiment(account, project)
    hosts = [f"node{rank // 8}" for rank in range(count)]
    size = {"nodes": count, "ranks_per_node": 1}
    change(experiment, site=experiment.site | {"run": experiment.site["run"] | size})
    now = timezone.now()
    start = now - timedelta(seconds=3 * STEPS)
    run = add_run(experiment, started_at=start)
    attempt = change(run.attempts.get(), started_at=start, hosts=list(dict.fromkeys(hosts)))
    streams = Stream.objects.bulk_create(
        Stream(job=attempt.job, attempt=attempt, kind=kind, rank=rank, host=host, grew_at=now)
        for rank, host in enumerate(hosts)
        for kind in ("log", "lines")
    )
    text = "".join(f"step {step} loss 0.5 accuracy 0.5\n" for step in range(STEPS)).encode()
    for log in streams[::2]:
        filestore.write(log, text)
    attempt.streams.filter(kind="log").update(stored=len(text))

    times = start.timestamp() + 3 * np.arange(STEPS)
    points = np.array([(step, time, 0.5) for step, time in enumerate(times)], POINT)
    first = Series.objects.create(run=run, tag="loss", rank=0, origin="0", source="rank 0")
    store.append(first, points, attempt=1, host="")
    summary = Series.objects.values().get(pk=first.pk) | {"id": None}
    Series.objects.bulk_create(
        Series(**summary | {"tag": tag, "name": tag, "rank": n, "origin": n, "source": f"rank {n}"})
        for n in range(count)
        for tag in ("loss", "accuracy")
        if (n, tag) != (0, "loss")
    )
    Series.objects.filter(run=run).update(kind="lines")
    samples = [Sample(at, 2**30, 0, 3 * n, 0, 0, 0, 0) for n, at in enumerate(times.tolist())]
    data = NodeRecord(samples[0].time, samples[-1].time, 2**30, samples).encode()
    totals = {"seconds": 600, "cpu_seconds": 600, "peak_memory_bytes": 2**30, "data": data}
    NodeUsage.objects.bulk_create(
        NodeUsage(run=run, attempt=attempt, host=host, **totals) for host in attempt.hosts
    )
    return run
