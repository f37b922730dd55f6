"""TensorBoard's data for a run that nobody has opened: its tags, and one card's curves."""

import json
import statistics
import time
from collections.abc import Iterator
from functools import partial

import httpx

from benchmarks.harness import gauges, peers, samples
from benchmarks.harness.bench import Bench
from benchmarks.harness.results import Result, ahead, megabytes, seconds, under

EARLY, LATE = 20, 100  # runs viewed
NODES, LAST_STEP = 4, 9999


def measure(bench: Bench) -> Iterator[Result]:
    runs = bench.seed("boards", EARLY + LATE)
    bench.restart_portal()
    api, pid = bench.portal.api, bench.portal.process.pid

    def view(run: int) -> float:
        base = f"{bench.portal.url}/runs/{run}/tensorboard"
        took, complete = gauges.timed(partial(_has_curves, api, base))
        gauges.expect(complete, "every node's whole curve")
        histograms = _card(api, base, plugin="histograms", tag="weights", run="node0")
        gauges.expect(histograms["node0"], "histograms")
        return took

    early = [view(run) for run in runs[:EARLY]]
    before = gauges.resident(pid)
    late = [view(run) for run in runs[EARLY:]]
    growth = gauges.resident(pid) - before
    theirs = statistics.median(_start_stock(bench) for _ in range(3)) if bench.has_peers else None
    yield ahead(
        "data of a run not opened before", statistics.median(late), "TensorBoard", theirs, 10
    )
    yield Result("the same for a web process's first board", seconds(early[0]))
    yield under(f"memory gained over {LATE} more runs", growth, 10e6, megabytes)


def _card(client: httpx.Client, base: str, **request: str) -> dict[str, list[dict[str, float]]]:
    query = {"requests": json.dumps([request])}
    answer = client.get(f"{base}/data/plugin/timeseries/timeSeries", params=query)
    return dict(answer.raise_for_status().json()[0].get("runToSeries", {}))


def _has_curves(client: httpx.Client, base: str) -> bool:
    client.get(f"{base}/data/plugin/timeseries/tags").raise_for_status()
    curves = _card(client, base, plugin="scalars", tag="loss").values()
    return [curve[-1]["step"] for curve in curves] == [LAST_STEP] * NODES


def _start_stock(bench: Bench) -> float:
    peers.install()
    logs = bench.scratch / "logs"
    for node, data in samples.board_files().items():
        (logs / node).mkdir(parents=True, exist_ok=True)
        (logs / node / samples.EVENT_FILE).write_bytes(data)
    began = time.perf_counter()
    with peers.serve(bench.scratch, "tensorboard", "--logdir", str(logs)) as (client, _):
        gauges.until(partial(_has_curves, client, ""), "TensorBoard's curves", pause=0.02)
        return time.perf_counter() - began
