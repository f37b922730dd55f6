"""One run writes far too much, while another of the same account logs a point now and then."""

import random
import time
from collections.abc import Callable, Iterator

from benchmarks.harness import gauges, samples
from benchmarks.harness.bench import Bench
from benchmarks.harness.cluster import FILE_INTERVAL, LiveRun
from benchmarks.harness.results import Result, megabytes, seconds, under

GIGABYTE = 10**9
WATCH = 15  # seconds, of a flood that would take too long to see out
TAGS_IN_A_LINE = 1000


def measure(bench: Bench) -> Iterator[Result]:
    yield from _flood(bench, "a 1 GB event file", "events", bench.event_file, whole=True)
    yield from _flood(bench, "a 1 GB log", "log", samples.log(100_000))
    yield from _flood(bench, "a million tags", "jsonl", _tags())


def _flood(
    bench: Bench, name: str, kind: str, block: bytes, *, whole: bool = False
) -> Iterator[Result]:
    bench.restart_portal()
    pid, repeats = bench.portal.process.pid, -(-GIGABYTE // len(block))
    with bench.cluster.run() as quiet, bench.cluster.run() as loud:
        _delays(quiet, lambda: True)
        gauges.reset_peaks(pid)
        before, began = gauges.resident(pid), time.perf_counter()
        for _ in range(repeats):
            loud.append(kind, block)
        if whole:
            delays = _delays(quiet, lambda: loud.count() == repeats * samples.MILLION)
        else:
            delays = _delays(quiet, lambda: time.perf_counter() > began + WATCH)
        took, extra = time.perf_counter() - began, gauges.resident(pid, "VmHWM") - before
        read = loud.count()
        gauges.expect(read, "points from the flood")
    yield Result(f"{name}: points read", f"{read:,} in {seconds(took)}")
    yield under(f"{name}: extra memory at the peak", extra, 200e6, megabytes)
    yield under(f"{name}: another run's slowest point", max(delays), FILE_INTERVAL + 1)


def _delays(run: LiveRun, is_over: Callable[[], bool]) -> list[float]:
    """For one point after another, the time from its line being written until the API has it."""
    delays: list[float] = []
    deadline = time.monotonic() + gauges.PATIENCE
    while not (delays and is_over()):
        gauges.expect(time.monotonic() < deadline, "the flood to be read by now")
        time.sleep(random.uniform(0, FILE_INTERVAL / 2))
        count, began = run.count(), time.perf_counter()
        run.append("jsonl", b'{"loss": 1}\n')
        run.wait_for(count + 1)
        delays.append(time.perf_counter() - began)
    return delays


def _tags() -> bytes:
    starts = range(0, samples.MILLION, TAGS_IN_A_LINE)
    lines = (",".join(f'"tag{start + n}":0.5' for n in range(TAGS_IN_A_LINE)) for start in starts)
    return "".join(f'{{"step":1,{line}}}\n' for line in lines).encode()
