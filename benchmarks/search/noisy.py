"""The score of the point that each search recommends on real tasks, measured on fresh seeds.

Runs in the peers' virtual environment; see docs/search.md. Exits 1 if bayes misses its target.
"""

import argparse
import itertools
import json
import sys
import time
from functools import partial
from pathlib import Path

import numpy as np
from searchers import PEERS, Searcher, qboard
from tasks import REPORTED, TASKS, Task
from threadpoolctl import threadpool_limits

FRESH_SEEDS = range(20)  # no search evaluates with these
DIVERGED = 2.0  # the most that one fresh score counts as; guessing scores about 1 on every task
CACHE = Path(__file__).parents[2] / ".cache/search"

Scores = dict[str, dict[str, np.ndarray]]  # by searcher and task, with one score for each seed


def score(searcher: Searcher, task: Task, seed: int) -> float:
    """The nth evaluation has the same split and seed under every searcher."""
    seeds = itertools.count(1000 * (seed + 1))
    params = searcher(task.space, lambda params: task.evaluate(params, next(seeds)), seed)
    values = [task.evaluate(params, fresh) for fresh in FRESH_SEEDS]
    return float(np.mean(np.minimum(np.nan_to_num(values, nan=np.inf), DIVERGED)))


def peer_score(cache: Path, peer: str, task: str, seed: int) -> float:
    file = cache / f"{peer}-{task}-{seed}.json"
    if not file.exists():
        file.write_text(json.dumps(score(PEERS[peer], TASKS[task], seed)))
    return float(json.loads(file.read_text()))


def with_error(values: np.ndarray) -> str:
    return f"{values.mean():.4f} ± {values.std(ddof=1) / np.sqrt(len(values)):.4f}"


def mean_regrets(scores: Scores) -> dict[str, np.ndarray]:
    """For each seed, over the tasks: the share by which a score exceeds the task's best one."""

    def regret(name: str, task: str) -> np.ndarray:
        best = min(found[task].min() for found in scores.values())
        return scores[name][task] / best - 1

    return {name: np.mean([regret(name, it) for it in scores[name]], axis=0) for name in scores}


def report(scores: Scores) -> bool:
    print(f"| task | {' | '.join(scores)} |\n{'|---' * (len(scores) + 1)}|")
    rows = {task: {name: scores[name][task] for name in scores} for task in scores["bayes"]}
    rows["mean regret"] = mean_regrets(scores)
    for label, row in rows.items():
        print(f"| {label} | {' | '.join(map(with_error, row.values()))} |")
    ahead = [
        f"{peer} on {label}"
        for label, row in rows.items()
        for peer in row
        if row[peer].mean() < row["bayes"].mean()
    ]
    print(f"\nAhead of bayes: {', '.join(ahead) or 'no peer, on any task'}.")
    return not ahead


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tasks", nargs="+", choices=TASKS, default=list(REPORTED))
    parser.add_argument("--seeds", type=int, default=30)
    parser.add_argument("--slow-seeds", type=int, default=10, help="for optuna-gp and smac")
    parser.add_argument("--cache", type=Path, default=CACHE, help="where peers' scores are kept")
    options = parser.parse_args()
    options.cache.mkdir(parents=True, exist_ok=True)
    threadpool_limits(1)

    bayes = partial(qboard, "bayes")
    scores = {
        "bayes": {
            task: np.array([score(bayes, TASKS[task], seed) for seed in range(options.seeds)])
            for task in options.tasks
        }
    }
    for peer in PEERS:
        seeds = range(options.slow_seeds if peer in ("optuna-gp", "smac") else options.seeds)
        scores[peer] = {
            task: np.array([peer_score(options.cache, peer, task, seed) for seed in seeds])
            for task in options.tasks
        }
    is_met = report(scores)
    print(f"{time.process_time():.0f} s of CPU")
    return 0 if is_met else 1


if __name__ == "__main__":
    sys.exit(main())
