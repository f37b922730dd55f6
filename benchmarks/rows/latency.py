"""From a line being written until the API has it, while many runs write to a local disk."""

import os
import random
import statistics
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

from benchmarks.harness import gauges, pbs
from benchmarks.harness.bench import Bench
from benchmarks.harness.results import Result, under
from benchmarks.harness.separate_portal import call, own_portal
from benchmarks.harness.standin import line
from tests.services.portal import Portal

RUNS, WATCHED = 200, 4
PACE = 0.25  # seconds between one run's lines
WARM_UP = 6
SECONDS = {5: 20, 1: 12}  # of measuring, by file interval: the default, and that of `local`

Written = list[float]  # when each of a run's lines was


def measure(bench: Bench) -> Iterator[Result]:
    for interval, seconds in SECONDS.items():
        with own_portal(bench) as portal:
            work = portal.home.parent
            portal.env["PATH"] = f"{pbs.install(work)}:{os.environ['PATH']}"
            fields = {"name": "disk", "transport": "local", "file_interval": interval}
            call(portal, "account", fields, "benchmark")
            runs = call(portal, "with_files", "disk", RUNS, f"{work}/runs")
            delays = _delays(portal.start(), runs, seconds)
        slow = statistics.quantiles(delays, n=20)[-1]
        name = f"95% of lines from {RUNS} runs, at a file interval of {interval} s"
        yield under(name, slow, interval + 1)


def _delays(portal: Portal, runs: list[tuple[int, str]], seconds: float) -> list[float]:
    began = time.monotonic() + WARM_UP
    watched = [runs[n * (len(runs) - 1) // (WATCHED - 1)][0] for n in range(WATCHED)]
    written: dict[int, Written] = {run: [] for run, _ in runs}
    with ThreadPoolExecutor(WATCHED) as pool:
        watches = [
            pool.submit(_watch, portal, run, written[run], began, began + seconds)
            for run in watched
        ]
        while not all(watch.done() for watch in watches):
            for run, stem in runs:
                written[run].append(time.monotonic())
                with open(path := f"{stem}.jsonl", "ab") as file:
                    file.write(line(path, len(written[run])))
            time.sleep(random.uniform(0.5, 1.5) * PACE)
    return [delay for watch in watches for delay in watch.result()]


def _watch(portal: Portal, run: int, written: Written, start: float, end: float) -> list[float]:
    """The delays of the lines that were written from `start` to `end`."""
    arrived: list[float] = []

    def has_all() -> bool:
        series = portal.get(f"runs/{run}/metrics/", tag="loss", points=1)["series"]
        arrived.extend([time.monotonic()] * (sum(one["count"] for one in series) - len(arrived)))
        return bool(arrived) and written[len(arrived) - 1] > end

    gauges.until(has_all, f"the lines of run {run}", pause=0.1)
    return [seen - at for at, seen in zip(written, arrived, strict=False) if start <= at <= end]
