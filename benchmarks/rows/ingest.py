"""A million points, from a file on the cluster until the API has returned them all."""

import time
from collections.abc import Iterator

import numpy as np

from benchmarks.harness import gauges, samples
from benchmarks.harness.bench import Bench
from benchmarks.harness.mlflow import MLflow, metric
from benchmarks.harness.results import Result, ahead, seconds
from experiments.readers.points import Points

Curves = dict[str, Points]

PEERS_PART = 40_000  # points
BATCH = 1000  # the most that MLflow takes at once


def measure(bench: Bench) -> Iterator[Result]:
    curves = samples.curves(samples.MILLION)
    theirs = bench.mlflow and _log_batches(bench.mlflow, curves)
    for name, kind, data, times in (
        ("an event file", "events", bench.event_file, 60),
        ("JSON lines", "jsonl", samples.json_lines(curves), 60),
    ):
        ours, cpu = sorted(deliver(bench, kind, data, curves) for _ in range(5))[2]
        yield ahead(f"1M points from {name}", ours, "MLflow", theirs, times)
        yield Result("the portal's CPU time in that", seconds(cpu))


def deliver(bench: Bench, kind: str, data: bytes, curves: Curves) -> tuple[float, float]:
    """Wall and CPU seconds. Every point must come back exactly."""
    portal = bench.portal
    with bench.cluster.run() as run:
        began, cpu = time.perf_counter(), gauges.cpu_seconds(portal.process.pid)
        run.append(kind, data)
        run.wait_for(sum(map(len, curves.values())))
        answer = portal.api.get(run.metrics, params={"points": 0}).raise_for_status()
        spent = time.perf_counter() - began, gauges.cpu_seconds(portal.process.pid) - cpu
    returned = {series["tag"]: series for series in answer.json()["series"]}
    for tag, points in curves.items():
        for field in ("step", "time", "value"):
            same = np.array_equal(returned[tag][f"{field}s"], points[field])
            gauges.expect(same, f"the {field}s of {tag} as they were written")
    return spent


def _log_batches(mlflow: MLflow, curves: Curves) -> float:
    """The seconds for a million points, at its rate for the first of them."""
    run = mlflow.new_run()["run_id"]
    steps = range(PEERS_PART // len(curves))
    rows = [metric(tag, *points[step].tolist()) for step in steps for tag, points in curves.items()]
    took = [
        gauges.timed(
            lambda at=at: mlflow.post("runs/log-batch", run_id=run, metrics=rows[at : at + BATCH])
        )[0]
        for at in range(0, len(rows), BATCH)
    ]
    return float(np.median(took)) * samples.MILLION / BATCH
