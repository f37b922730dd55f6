"""What a second worker adds: the centre with more runs watched than one keeps up with."""

import time
from collections.abc import Iterator
from contextlib import ExitStack

from benchmarks.harness.bench import Bench
from benchmarks.harness.centre import Centre, spread
from benchmarks.harness.results import Result

SECONDS = 25


def measure(bench: Bench) -> Iterator[Result]:
    with ExitStack() as stack:
        centre = Centre(bench, stack)
        centre.database.execute(
            "UPDATE experiments_experiment SET watched_until = now() + interval '1 h'"
            " WHERE id % 4 = 0"
        )
        for count in (1, 2):
            with centre.workers(count, processes=1):
                began, cpu, points = time.time(), centre.workers_cpu(), centre.points()
                time.sleep(SECONDS)
                lags = [it.value for it in centre.notes(began)["lag"]]
                cores, stored = centre.workers_cpu() - cpu, centre.points() - points
            rates = f"{len(lags) / SECONDS:.1f} cycles and {stored / SECONDS:.0f} points a second"
            work = (
                f"a quarter of the runs watched, {count} worker{'s' * (count > 1)} of one process"
            )
            yield Result(work, f"lag: {spread(lags)}; {rates}; {cores / SECONDS:.2f} cores")
