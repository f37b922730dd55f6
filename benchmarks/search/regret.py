"""Median regret of each search method, beside mlrMBO's. Exits 1 if bayes misses its target."""

import argparse
import statistics
import sys
import time

import numpy as np
from problems import BASELINE, PROBLEMS, Problem

from experiments.search import METHODS, recommend, suggest
from experiments.search.cube import Params

BATCHES = [10] + [5] * 8
CHECKPOINTS = (25, 50)
FLOOR = 0.001  # a smaller regret counts as this


def regrets(problem: Problem, method: str, seed: int) -> list[float]:
    """How far above the minimum is the true value of the recommended point?"""
    noise = np.random.default_rng([seed, 2])
    history: list[tuple[Params, float]] = []
    for count in BATCHES:
        for params in suggest(problem.space, history, count, seed, method):
            history.append((params, problem.function(params) + noise.normal(0, problem.noise)))

    def after(evaluations: int) -> float:
        best = recommend(problem.space, history[:evaluations])
        return max(problem.function(best) - problem.minimum, FLOOR)

    return [after(evaluations) for evaluations in CHECKPOINTS]


def medians(problem: Problem, method: str, seeds: range) -> list[float]:
    runs = [regrets(problem, method, seed) for seed in seeds]
    return [statistics.median(column) for column in zip(*runs, strict=True)]


def mlrmbo(name: str) -> list[float]:
    recorded = BASELINE["results"].get(name)
    return [max(recorded[f"median_{n}"], FLOOR) for n in CHECKPOINTS] if recorded else []


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--problems", nargs="+", choices=PROBLEMS, default=list(PROBLEMS))
    parser.add_argument("--methods", nargs="+", choices=METHODS, default=["bayes", "tpe", "random"])
    parser.add_argument("--seeds", type=int, default=25)
    parser.add_argument("--first-seed", type=int, default=0)
    options = parser.parse_args()
    seeds = range(options.first_seed, options.first_seed + options.seeds)

    print(f"Median regret after 25 / 50 evaluations, seeds {seeds[0]} to {seeds[-1]}\n")
    print(f"| problem | {' | '.join(options.methods)} | mlrMBO |")
    print("|---" * (len(options.methods) + 2) + "|")
    ratios = []
    for name in options.problems:
        row = {method: medians(PROBLEMS[name], method, seeds) for method in options.methods}
        cells = [" / ".join(f"{x:.3g}" for x in pair) for pair in [*row.values(), mlrmbo(name)]]
        print(f"| {name} | {' | '.join(cells)} |", flush=True)
        ratios += [a / b for a, b in zip(row.get("bayes", []), mlrmbo(name), strict=False)]
    print(f"\n{time.process_time():.0f} s of CPU")

    if len(ratios) < len(BASELINE["results"]) * len(CHECKPOINTS):
        return 0
    level, halved = sum(r <= 1 for r in ratios), sum(r <= 0.5 for r in ratios)
    print(f"bayes is at or below mlrMBO in {level} of 6 cells (target 6),")
    print(f"and at half of it or less in {halved} (target 3).")
    return 0 if level == len(ratios) and halved >= 3 else 1


if __name__ == "__main__":
    sys.exit(main())
