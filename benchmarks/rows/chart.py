"""A chart of 1,000 points of one long series."""

from collections.abc import Iterator

from benchmarks.harness import gauges, samples
from benchmarks.harness.bench import Bench
from benchmarks.harness.mlflow import MLflow
from benchmarks.harness.results import Result, ahead, scaling
from benchmarks.harness.samples import MILLION

POINTS = 1000
ZOOM = 100_000  # steps


def measure(bench: Bench) -> Iterator[Result]:
    short, long = (bench.seed("long_run", count) for count in (MILLION, 10 * MILLION))
    base = _ours(bench, short, MILLION)
    yield ahead("a chart of 1M points", base, "MLflow", bench.mlflow and _theirs(bench.mlflow), 100)
    yield scaling("a chart of 10M points", _ours(bench, long, 10 * MILLION), "1M", base, 2)
    base, zoomed = _ours(bench, short, MILLION, ZOOM), _ours(bench, long, 10 * MILLION, ZOOM)
    yield scaling(f"a zoom on {ZOOM:,} steps of 10M", zoomed, "of 1M", base, 2)


def _ours(bench: Bench, run: int, count: int, zoom: int = 0) -> float:
    query, values = {"tag": "loss", "points": POINTS}, samples.curve(count)["value"]
    if zoom:
        query |= {"from": count // 2, "to": count // 2 + zoom - 1}
        values = values[count // 2 :][:zoom]
    took, answer = gauges.median_time(lambda: bench.portal.get(f"runs/{run}/metrics/", **query), 31)
    shown = answer["series"][0]["values"]
    gauges.expect(0.8 * POINTS < len(shown) <= POINTS, f"about {POINTS} points")
    gauges.expect((min(shown), max(shown)) == (values.min(), values.max()), "the true extremes")
    return took


def _theirs(mlflow: MLflow) -> float:
    path = "/ajax-api/2.0/mlflow/metrics/get-history-bulk-interval"
    query = {"run_ids": mlflow.million[0], "metric_key": "loss", "max_results": POINTS}
    took, answer = gauges.median_time(lambda: mlflow.client.get(path, params=query).json(), 3)
    gauges.expect(len(answer["metrics"]) > 0.8 * POINTS, f"about {POINTS} points from MLflow")
    return took
