"""A computing centre on PostgreSQL and Redis. Only its clusters are made up: see `standin`."""

import statistics
import subprocess
import sys
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import NamedTuple

import httpx
import psycopg

from benchmarks.harness import gauges
from benchmarks.harness.bench import Bench
from benchmarks.harness.results import seconds
from benchmarks.harness.separate_portal import call, own_portal
from tests.services import free_port
from tests.services.portal import QBOARD
from tests.services.postgres import Postgres
from tests.services.redis import Redis
from tests.services.service import real_secrets

CLUSTERS, ACCOUNTS, JOBS = 4, 200, 100
HEAD_START = 120  # seconds of output that wait at the start, as between two reads of unwatched runs


class Note(NamedTuple):
    """A line that `standin` has printed."""

    at: float
    value: float
    login: str


class Centre:
    def __init__(self, bench: Bench, stack: ExitStack) -> None:
        url, self.port = stack.enter_context(Postgres()).create_database(), str(free_port())
        self.site = f"http://127.0.0.1:{self.port}"
        variables = real_secrets() | {
            "DATABASE_URL": url,
            "REDIS_URL": stack.enter_context(Redis()).url,
            "QBOARD_PUBLIC_URL": self.site,
            "QBOARD_LOG_LEVEL": "warning",
            "TMPDIR": str(bench.scratch),
        }
        self.portal = stack.enter_context(own_portal(bench, **variables))
        self.start = time.time() - HEAD_START
        self.users = call(self.portal, "centre", CLUSTERS, ACCOUNTS, JOBS, self.start)
        self.database = stack.enter_context(psycopg.connect(url, autocommit=True))
        self._workers: list[int] = []

    @contextmanager
    def web(self) -> Iterator[int]:
        def is_up() -> bool:
            with suppress(httpx.TransportError):
                return httpx.get(f"{self.site}/healthz/web", timeout=60, trust_env=False).is_success
            return False

        with self._process("web", QBOARD, "web", "--port", self.port) as pid:
            gauges.until(is_up, "the web server", pause=0.2)
            yield pid

    @contextmanager
    def workers(self, count: int, processes: int) -> Iterator[float]:
        """Yields the seconds until each account has begun its third cycle, and so is at rest."""
        command = sys.executable, "-m", "benchmarks.harness.standin", str(self.start)
        self.database.execute("DELETE FROM clusters_worker")
        with ExitStack() as running:
            self._workers = [
                running.enter_context(self._process(f"worker{n}", *command, str(processes)))
                for n in range(count)
            ]
            gauges.until(
                lambda: (
                    self.database.execute("TABLE clusters_worker").rowcount >= count * processes
                ),
                "the workers",
                pause=0.2,
            )
            call(self.portal, "start_centre")
            self.database.execute("UPDATE clusters_lease SET epoch = 0")
            running.enter_context(self._process("beat", QBOARD, "beat"))
            behind = "SELECT FROM clusters_lease WHERE epoch < 3"
            yield gauges.timed(
                lambda: gauges.until(
                    lambda: not self.database.execute(behind).rowcount, "cycles", 1
                )
            )[0]
            ((failures,),) = self.database.execute("SELECT sum(failures) FROM clusters_lease")
            gauges.expect(not failures, "no cycle to fail")

    def notes(self, since: float) -> dict[str, list[Note]]:
        """By kind. An account that is still waiting for its cycle counts with its lag so far."""
        found = defaultdict(list)
        for n in range(len(self._workers)):
            for line in self.portal.home.with_name(f"worker{n}").read_text().split("\n")[:-1]:
                kind, at, value, login = line.split()
                if float(at) >= since:
                    found[kind].append(Note(float(at), max(float(value), 0), login))
        overdue = (
            "SELECT extract(epoch FROM now() - due_at) FROM clusters_lease WHERE due_at < now()"
        )
        found["lag"] += [
            Note(time.time(), float(it), "") for (it,) in self.database.execute(overdue)
        ]
        return found

    def points(self) -> int:
        ((points,),) = self.database.execute("SELECT coalesce(sum(points), 0) FROM clusters_usage")
        return int(points)

    def workers_cpu(self) -> float:
        return sum(map(gauges.cpu_seconds, self._workers))

    @contextmanager
    def _process(self, name: str, *command: str) -> Iterator[int]:
        (path := self.portal.home.with_name(name)).write_text("")
        with path.open("a") as output:
            process = subprocess.Popen(command, env=self.portal.env, stdout=output)
        try:
            yield process.pid
            gauges.expect(process.poll() is None, f"{name} to keep running")
        finally:
            process.terminate()
            with suppress(subprocess.TimeoutExpired):
                process.wait(10)
            process.kill()
            process.wait()


def slowest(values: list[float]) -> float:
    """The 95th percentile."""
    return statistics.quantiles(values, n=20, method="inclusive")[-1]


def spread(values: list[float]) -> str:
    return f"median {seconds(statistics.median(values))}, 95% {seconds(slowest(values))}"
