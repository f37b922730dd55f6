"""CPU seconds for one call of suggest, all threads counted. Exits 1 if bayes misses its target."""

import math
import sys
import time
from typing import Any

from experiments.search import suggest

TARGET_SECONDS = 2.0
FLOATS = {f"x{i}": {"type": "float", "low": 0, "high": 1} for i in range(20)}
# The slowest kind: wide ranges and failures each need one more model.
MIXED = {
    **{f"x{i}": {"type": "float", "low": 1e-4, "high": 1} for i in range(10)},
    **{f"n{i}": {"type": "int", "low": 1, "high": 8} for i in range(5)},
    **{f"c{i}": {"type": "categorical", "values": ["a", "bb", "ccc"]} for i in range(5)},
}
GRID = {f"n{i}": {"type": "int", "low": 0, "high": 9} for i in range(5)}


def loss(params: dict[str, Any]) -> float:
    numbers = [len(value) if isinstance(value, str) else value for value in params.values()]
    return sum(math.sin(3 * x + i) + (x - 0.3) ** 2 / (i + 1) for i, x in enumerate(numbers))


def measure(
    label: str, space: dict[str, Any], method: str, results: int, count: int, failing: int = 0
) -> float:
    points = suggest(space, [], results, 0, "random")
    history = [(p, math.nan if at < failing else loss(p)) for at, p in enumerate(points)]
    start = time.process_time()
    suggest(space, history, count, 0, method)
    seconds = time.process_time() - start
    print(f"| {method} | {label} | {results:,} | {count:,} | {seconds:.2f} |", flush=True)
    return seconds


def main() -> int:
    print("| method | space | results | proposals | CPU seconds |\n|---|---|---|---|---|")
    slowest = max(
        measure("20 floats", FLOATS, "bayes", 200, 5),
        measure("20 mixed, 20 runs failed", MIXED, "bayes", 200, 5, failing=20),
    )
    measure("20 floats", FLOATS, "bayes", 200, 500)
    for method in ("bayes", "tpe", "genetic"):
        measure("20 floats", FLOATS, method, 5000, 5)
    for method in ("grid", "random"):
        measure("100,000 points", GRID, method, 0, 100_000)
        measure("100,000 points", GRID, method, 99_995, 5)
    return 0 if slowest < TARGET_SECONDS else 1


if __name__ == "__main__":
    sys.exit(main())
