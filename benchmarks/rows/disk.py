"""What a million points add to the database, indexes included."""

from collections.abc import Iterator

import numpy as np

from benchmarks.harness import gauges, samples
from benchmarks.harness.bench import Bench
from benchmarks.harness.results import Result, ahead, megabytes
from benchmarks.rows.ingest import deliver


def measure(bench: Bench) -> Iterator[Result]:
    theirs = bench.mlflow and bench.mlflow.million[1]  # it keeps any value in 8 bytes
    database = bench.portal.home / "qboard.sqlite3"
    for precision in ("float32", "float64"):
        points = samples.curve(samples.MILLION)
        if precision == "float64":
            points["value"] += np.random.default_rng(0).normal(0, 1e-6, len(points))
        before = gauges.database_bytes(database)
        deliver(bench, "jsonl", samples.json_lines({"loss": points}), {"loss": points})
        ours = gauges.database_bytes(database) - before
        yield ahead(f"disk for 1M {precision} points", ours, "MLflow", theirs, 20, megabytes)
