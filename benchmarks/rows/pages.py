"""The CPU time of pages and of their polls, in one process with no server."""

import json
from collections.abc import Iterator

from benchmarks.harness.bench import Bench
from benchmarks.harness.results import Result, scaling, under
from tests.services.portal import Portal


def measure(bench: Bench) -> Iterator[Result]:
    (home := bench.scratch / "pages").mkdir()
    code = "from benchmarks.pages import costs; costs.report()"
    took = json.loads(Portal(home).python(code))  # never started, so no worker touches its runs
    for state in ("running", "failed"):
        many, few = took[f"{state} 1000"], took[f"{state} 10"]
        yield scaling(f"the page of a {state} run of 1,000 ranks", many, "10 ranks", few, 3)
    yield under("the page of an experiment of 200 runs", took["experiment"], 0.044)
    for page, whole in {"run": "running 10", "experiment": "experiment", "home": "home"}.items():
        work = f"a poll of the {page} page with nothing new"
        yield scaling(work, took[f"{whole}, quiet"], "the page", took[whole], 0.25)
