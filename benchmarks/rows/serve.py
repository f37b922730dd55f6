"""What `qboard serve` costs after its demo: its start, its memory, and its CPU time when idle."""

import statistics
import time
from collections.abc import Iterator
from pathlib import Path

import httpx

from benchmarks.harness import gauges, peers
from benchmarks.harness.bench import Bench
from benchmarks.harness.results import Result, ahead, megabytes, under
from benchmarks.harness.separate_portal import own_portal
from tests.services.portal import Portal

SETTLE, IDLE = 35, 40  # seconds. The portal looks for notices to send for 30 s after a run.


def measure(bench: Bench) -> Iterator[Result]:
    with own_portal(bench) as portal:
        directory = portal.home.parent
        pid = portal.start("--demo").process.pid
        _mlflow(bench, directory)  # so that it too has its database
        _watch_demo(portal)
        memory, ended = _memory(pid), time.monotonic()
        their_start, their_memory = _mlflow(bench, directory)
        time.sleep(max(ended + SETTLE - time.monotonic(), 0))
        began, cpu = time.monotonic(), gauges.cpu_seconds(pid)
        time.sleep(IDLE)
        idle = (gauges.cpu_seconds(pid) - cpu) / (time.monotonic() - began)
        start = statistics.median(_restart(portal) for _ in range(3))
    yield ahead("ready after a start", start, "MLflow", their_start, 2)
    if their_memory is None:
        yield Result("memory (PSS)", megabytes(memory))
    else:
        share, other = memory / their_memory, f"MLflow: {megabytes(their_memory)}"
        yield Result(
            "memory (PSS)", megabytes(memory), other, f"{share:.0%}", "at most 60%", share <= 0.6
        )
    yield under("CPU when idle, of one core", idle, 0.01, "{:.2%}".format)


def _watch_demo(portal: Portal) -> None:
    with httpx.Client(base_url=portal.url, trust_env=False, follow_redirects=True) as browser:
        browser.get(portal.link).raise_for_status()

        def has_ended() -> bool:
            for page in ("/", "/runs/1/", "/api/v1/runs/1/metrics/"):
                browser.get(page).raise_for_status()
            return bool(portal.get("experiments/1/")["finished_at"])

        gauges.until(has_ended, "the demo", pause=2)
    gauges.expect(portal.get("runs/1/")["state"] == "succeeded", "the demo to succeed")


def _restart(portal: Portal) -> float:
    portal.stop()
    return gauges.timed(portal.start)[0]


def _mlflow(bench: Bench, directory: Path) -> tuple[float, int] | tuple[None, None]:
    """The seconds until it answers, and its memory once it has read its database."""
    if not bench.has_peers:
        return None, None
    peers.install()
    flags = ("--backend-store-uri", f"sqlite:///{directory}/mlflow.sqlite3", "--workers", "1")
    began = time.perf_counter()
    with peers.serve(directory, "mlflow", "server", *flags) as (client, pid):
        took = time.perf_counter() - began
        client.get("/api/2.0/mlflow/experiments/get?experiment_id=0").raise_for_status()
        return took, _memory(pid)


def _memory(pid: int) -> int:
    return sum(process.memory_full_info().pss for process in gauges.family(pid))
