"""The first 100 runs of a sweep, ranked by a metric's last value."""

import uuid
from collections.abc import Iterator

from benchmarks.harness import gauges, samples
from benchmarks.harness.bench import Bench
from benchmarks.harness.mlflow import MLflow, copy, metric
from benchmarks.harness.results import Result, ahead, scaling

PAGE = 100
METRIC = "val_loss"


def measure(bench: Bench) -> Iterator[Result]:
    base, theirs = _ours(bench, 5000), bench.mlflow and _theirs(bench.mlflow, 5000)
    yield ahead("the first page of 5,000 runs by a metric", base, "MLflow", theirs, 2)
    yield scaling("the first page of 50,000 runs", _ours(bench, 50_000), "5,000", base, 2)


def _best(count: int) -> list[str]:
    values = [metrics[METRIC] for _, metrics in samples.sweep(count)]
    return [f"run{index + 1}" for index in sorted(range(count), key=values.__getitem__)[:PAGE]]


def _ours(bench: Bench, count: int) -> float:
    query = {"experiment": bench.seed("sweep", count), "ordering": f"metrics.{METRIC}"}
    took, page = gauges.median_time(lambda: bench.portal.get("runs/", **query), 31)
    gauges.expect([run["label"] for run in page["results"]] == _best(count), "the best runs")
    return took


def _theirs(mlflow: MLflow, count: int) -> float:
    query = {
        "experiment_ids": [_fill(mlflow, count)],
        "order_by": [f"metrics.{METRIC} ASC"],
        "max_results": PAGE,
    }
    took, page = gauges.median_time(lambda: mlflow.post("runs/search", **query), 15)
    names = [run["info"]["run_name"] for run in page["runs"]]
    gauges.expect(names == _best(count), "the best runs from MLflow")
    return took


def _fill(mlflow: MLflow, count: int) -> str:
    """Returns the id of an experiment whose runs are copies of one that MLflow wrote."""
    model, experiment = mlflow.new_run()["run_id"], mlflow.post("experiments/create", name="sweep")
    one = {"metrics": [metric("x", 0, 0, 0)], "params": [{"key": "x", "value": "0"}]}
    mlflow.post("runs/log-batch", run_id=model, **one)
    runs = [(uuid.uuid4().hex, *results) for results in samples.sweep(count)]
    with mlflow.sql() as database:
        named = ({"run_uuid": run[0], "name": f"run{n}"} for n, run in enumerate(runs, 1))
        copy(database, "runs", model, (row | experiment for row in named))
        for table, part in (("params", 1), ("metrics", 2), ("latest_metrics", 2)):
            rows = (
                {"run_uuid": run[0], "key": key, "value": value}
                for run in runs
                for key, value in run[part].items()
            )
            copy(database, table, model, rows)
    return str(experiment["experiment_id"])
