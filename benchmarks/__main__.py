"""qboard and its peers, side by side on this machine. docs/performance.md gives the method."""

import argparse
import signal
import sys
import time
import traceback
from importlib import import_module

import pytest

from benchmarks.harness import results
from benchmarks.harness.bench import Bench

# Each is a module of benchmarks/rows/, with `measure(bench)`, which yields results.
ROWS = ("ingest", "chart", "ranking", "disk", "board", "serve", "cycle", "latency", "submit")
ROWS += ("appends", "floods", "centre", "workers", "printed", "usage", "pages")

_FAILURES = (Exception, pytest.fail.Exception, pytest.skip.Exception)  # as tests.services raises


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("rows", nargs="*", metavar="ROW", help=f"of {', '.join(ROWS)} (all)")
    parser.add_argument("--no-peers", action="store_true", help="measure qboard alone")
    options = parser.parse_args()
    if unknown := [name for name in options.rows if name not in ROWS]:
        parser.error(f"There is no row {unknown[0]}. The rows are {', '.join(ROWS)}.")
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the servers are stopped
    machine = results.machine()
    found: list[tuple[str, results.Result]] = []
    with Bench(peers=not options.no_peers) as bench:
        for name in options.rows or ROWS:
            began = time.monotonic()
            try:
                for result in import_module(f"benchmarks.rows.{name}").measure(bench):
                    found.append((name, result))
                    print(results.line(name, result), file=sys.stderr)
            except _FAILURES as error:  # the other rows are still worth having
                traceback.print_exc()
                found.append(
                    (name, results.Result(f"failed: {type(error).__name__}", "", met=False))
                )
            print(f"{name} took {time.monotonic() - began:.0f} s", file=sys.stderr)
    print(f"{machine}\n\n{results.table(found)}")
    return int(any(result.met is False for _, result in found))


if __name__ == "__main__":
    sys.exit(main())
