"""A computing centre on PostgreSQL and Redis. Only its clusters are made up: see `standin`."""

import random
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

import httpx
import psycopg

from benchmarks.harness import gauges
from benchmarks.harness.bench import Bench
from benchmarks.harness.results import Result, seconds
from benchmarks.harness.separate_portal import call, own_portal
from tests.services import free_port
from tests.services.portal import QBOARD, Portal
from tests.services.postgres import Postgres
from tests.services.redis import Redis
from tests.services.service import real_secrets

CLUSTERS, ACCOUNTS, JOBS, PEOPLE = 4, 200, 100, 50
WARM_UP, SECONDS = 30, 60
# What each page asks for again and again, and how often
PAGES = (
    (3, ["/"]),
    (3, ["/experiments/{experiment}/"]),
    (2, ["/runs/{run}/", "/api/v1/runs/{run}/metrics/"]),
)

Database = psycopg.Connection[Any]


def measure(bench: Bench) -> Iterator[Result]:
    with ExitStack() as stack:
        url, port = stack.enter_context(Postgres()).create_database(), str(free_port())
        variables = real_secrets() | {
            "DATABASE_URL": url,
            "REDIS_URL": stack.enter_context(Redis()).url,
            "QBOARD_PUBLIC_URL": (site := f"http://127.0.0.1:{port}"),
            "QBOARD_LOG_LEVEL": "warning",
            "TMPDIR": str(bench.scratch),
        }
        portal = stack.enter_context(own_portal(bench, **variables))
        people = call(portal, "centre", CLUSTERS, ACCOUNTS, JOBS, PEOPLE)
        database = stack.enter_context(psycopg.connect(url, autocommit=True))
        web = stack.enter_context(_process(portal, "web", QBOARD, "web", "--port", port))
        command, worked = [sys.executable, "-m", "benchmarks.harness.standin", str(time.time())], 0
        for count in (1, 2):
            names = [f"worker{count}-{n}" for n in range(count)]
            with ExitStack() as running:
                pids = [running.enter_context(_process(portal, it, *command)) for it in names]
                _begin(database, count, site)
                running.enter_context(_process(portal, "beat", QBOARD, "beat"))
                time.sleep(WARM_UP)
                outputs = [portal.home.with_name(it) for it in names]
                work = f"{ACCOUNTS * JOBS:,} jobs, {count} worker{'s' * (count > 1)}"
                for visitors in ([], people):
                    began, spent = time.time(), [_cpu(pids), _cpu([web])]
                    pages = _browse(site, visitors)
                    took = time.time() - began
                    lags = [lag for output in outputs for lag in _lags(output, began)]
                    longest, points = _outcome(database)
                    gauges.expect(points > worked, "new points")
                    worked, load = points, f"{work}, {len(visitors)} people"
                    most = f"most {seconds(max(longest, *lags))}"
                    cycles = _rate(len(lags), took, _cpu(pids) - spent[0])
                    yield Result(f"{load}: cycle lag", f"{_spread(lags)}, {most}; {cycles}")
                    if pages:
                        answers = _rate(len(pages), took, _cpu([web]) - spent[1])
                        yield Result(f"{load}: pages", f"{_spread(pages)}; {answers}")


def _rate(count: int, took: float, cpu: float) -> str:
    return f"{count / took:.1f} a second, {seconds(cpu / count)} of CPU each"


@contextmanager
def _process(portal: Portal, name: str, *command: str) -> Iterator[int]:
    with portal.home.with_name(name).open("w") as output:
        process = subprocess.Popen(command, env=portal.env, stdout=output)
    try:
        yield process.pid
        gauges.expect(process.poll() is None, f"{name} to keep running")
    finally:
        process.terminate()
        with suppress(subprocess.TimeoutExpired):
            process.wait(10)
        process.kill()
        process.wait()


def _begin(database: Database, workers: int, site: str) -> None:
    """Once all processes are up, the accounts come due evenly over one file interval."""
    database.execute("DELETE FROM clusters_worker")

    def is_up() -> bool:
        with suppress(httpx.TransportError):
            httpx.get(f"{site}/healthz/web", timeout=60, trust_env=False).raise_for_status()
            return database.execute("SELECT name FROM clusters_worker").rowcount == workers
        return False

    gauges.until(is_up, "the web server and the workers", pause=0.2)
    database.execute(
        "UPDATE clusters_lease SET holder = '', until = NULL,"
        " due_at = now() + random() * interval '5 s'"
    )


def _browse(site: str, people: list[dict[str, Any]]) -> list[float]:
    """The seconds that each request took."""
    end = time.monotonic() + SECONDS
    if not people:
        time.sleep(SECONDS)
        return []

    def visit(number: int) -> list[float]:
        person, (every, paths), took = people[number], PAGES[number % len(PAGES)], []
        options = {"cookies": person["cookies"], "timeout": 120, "trust_env": False}
        with httpx.Client(base_url=site, verify=False, **options) as browser:  # plain HTTP
            due = time.monotonic() + random.uniform(0, every)
            while due < end:
                time.sleep(max(due - time.monotonic(), 0))
                for path in paths:
                    answer = browser.get(path.format(**person), headers={"Connection": "close"})
                    took.append(answer.raise_for_status().elapsed.total_seconds())
                due = max(due + every, time.monotonic())
        return took

    with ThreadPoolExecutor(len(people)) as pool:
        return [took for visits in pool.map(visit, range(len(people))) for took in visits]


def _outcome(database: Database) -> tuple[float, int]:
    """For how long the most overdue account is still waiting, and the points stored so far."""
    ((waiting, failures, points),) = database.execute(
        "SELECT extract(epoch FROM now() - min(due_at)), sum(failures),"
        " (SELECT sum(points) FROM clusters_usage) FROM clusters_lease"
    )
    gauges.expect(not failures, "no cycle to fail")
    return float(waiting or 0), int(points or 0)


def _lags(output: Path, since: float) -> list[float]:
    cycles = (map(float, line.split()) for line in output.read_text().splitlines())
    return [max(lag, 0) for at, lag in cycles if at >= since]


def _cpu(pids: list[int]) -> float:
    return sum(map(gauges.cpu_seconds, pids))


def _spread(values: list[float]) -> str:
    slow = statistics.quantiles(values, n=20, method="inclusive")[-1]
    return f"median {seconds(statistics.median(values))}, 95% {seconds(slow)}"
