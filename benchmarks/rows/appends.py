"""A few points at a time, as a run gives them over days. This calls the store itself."""

from collections.abc import Iterator

from benchmarks.harness.bench import Bench
from benchmarks.harness.results import Result, scaling, under
from benchmarks.harness.samples import MILLION

APPENDS, EACH = 1000, 10


def measure(bench: Bench) -> Iterator[Result]:
    young, old = (bench.seed("trickle", held, APPENDS, EACH) for held in (1, 10 * MILLION))
    work = f"adding {EACH} points to a series of 10M"
    yield scaling(work, old["seconds"], "to a new one", young["seconds"], 2)
    yield under(f"chunks after {APPENDS:,} such appends to a new one", young["chunks"], 5, str)
