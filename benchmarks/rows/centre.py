"""The centre with one `qboard worker`: alone, then with people who watch, submit and cancel."""

import os
import statistics
import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import psutil

from benchmarks.harness import gauges, visitors
from benchmarks.harness.bench import Bench
from benchmarks.harness.centre import ACCOUNTS, JOBS, Centre, Note, slowest, spread
from benchmarks.harness.results import Result, seconds, under

PEOPLE, CORES = 50, os.cpu_count() or 1
WARM_UP, SETTLING, SECONDS = 10, 20, 45


def measure(bench: Bench) -> Iterator[Result]:
    with ExitStack() as stack:
        centre = Centre(bench, stack)
        web = stack.enter_context(centre.web())
        took = stack.enter_context(centre.workers(1, processes=min(CORES, 2)))
        yield Result("after a start, until every account has had three cycles", seconds(took))
        time.sleep(WARM_UP)
        yield from _alone(centre)
        yield from _with_people(centre, web)


def _alone(centre: Centre) -> Iterator[Result]:
    began, cpu, points = time.time(), centre.workers_cpu(), centre.points()
    busy = psutil.cpu_percent(SECONDS) / 100 * CORES
    notes, work = centre.notes(began), f"{ACCOUNTS * JOBS:,} jobs"
    gauges.expect(centre.points() > points, "new points")
    yield from _lag(work, notes["lag"], median=2)
    yield under(f"{work}: lag at 95%", slowest([it.value for it in notes["lag"]]), 5)
    rates = len(notes["lag"]), len(notes["qstat"]), centre.points() - points
    text = "{:.1f} cycles, {:.1f} polls, {:.0f} points".format(*(it / SECONDS for it in rates))
    cores = (centre.workers_cpu() - cpu) / SECONDS
    yield Result(f"{work}: each second", f"{text}; cores: worker {cores:.2f}, all {busy:.2f}")


def _with_people(centre: Centre, web: int) -> Iterator[Result]:
    people, stop = centre.users[:: ACCOUNTS // PEOPLE], threading.Event()
    pages = [visitors.PAGES[n % len(visitors.PAGES)] for n in range(PEOPLE)]
    with ThreadPoolExecutor(PEOPLE + 1) as pool:
        try:
            visits = [
                pool.submit(visitors.browse, centre.site, *it, stop)
                for it in zip(people, pages, strict=True)
            ]
            time.sleep(SETTLING)
            began, cpu = time.time(), (centre.workers_cpu(), gauges.cpu_seconds(web))
            acting = pool.submit(visitors.act, centre.site, centre.users[1::3], stop)
            busy = psutil.cpu_percent(SECONDS) / 100 * CORES
            cores = centre.workers_cpu() - cpu[0], gauges.cpu_seconds(web) - cpu[1]
            notes = centre.notes(began)
        finally:
            stop.set()
    work = f"with {PEOPLE} people"
    yield from _lag(work, notes["lag"], median=5)
    watching = {it["login"] for it, page in zip(people, pages, strict=True) if "/" not in page}
    watched = [it.value for it in notes["delay0"] if it.login in watching]
    yield Result(f"{work}: from a line to the database, if watched", spread(watched))
    yield Result(f"{work}: if not watched", spread([it.value for it in notes["delay1"]]))
    answers = [it for visit in visits for it in visit.result() if it.at >= began]
    yield under(f"{work}: pages at 95%", slowest([it.seconds for it in answers]), 1)
    unchanged = sum(it.is_unchanged for it in answers) / len(answers)
    rate, each = len(answers) / SECONDS, seconds(cores[1] / len(answers))
    yield Result(
        f"{work}: requests",
        f"{rate:.0f} a second, {unchanged:.0%} with nothing new; {each} of CPU each",
    )
    used = "worker {:.2f}, web {:.2f}".format(*(it / SECONDS for it in cores))
    yield Result(f"{work}: cores", f"{used}, all {busy:.2f}")
    yield from _actions(centre, acting.result(), began)


def _lag(work: str, notes: list[Note], *, median: float) -> Iterator[Result]:
    lags = [it.value for it in sorted(notes)]
    ours, target = f"{spread(lags)}, most {seconds(max(lags))}", f"median under {median} s"
    yield Result(f"{work}: lag", ours, target=target, met=statistics.median(lags) < median)
    first, last = (statistics.mean(it) for it in (lags[: len(lags) // 3], lags[-len(lags) // 3 :]))
    ours, other = f"{seconds(last)} in the last third", f"{seconds(first)} in the first"
    yield Result(f"{work}: mean lag", ours, other, "", "under 1 s more", last < first + 1)


def _actions(centre: Centre, asked: dict[tuple[str, str], float], since: float) -> Iterator[Result]:
    def arrivals() -> dict[tuple[str, str], float] | None:
        notes = centre.notes(since)
        found = {(kind, it.login): it.at for kind in ("qsub", "qdel") for it in notes[kind][::-1]}
        return found if found.keys() >= asked.keys() else None

    arrived = gauges.until(arrivals, "every submit and cancel", pause=1)
    for action, command in (("submit", "qsub"), ("cancel", "qdel")):
        took = [arrived[key] - at for key, at in asked.items() if key[0] == command]
        work = f"{len(took)} times from a {action} to {command}"
        yield Result(work, spread(took), target="95% under 2 s", met=slowest(took) < 2)
