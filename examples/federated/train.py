"""Federated averaging of a logistic regression, over nodes whose patients differ.

In each round, every node trains the shared model on its own data. The next shared model is the
mean of theirs, weighted by their numbers of samples. One process plays all the parts.
"""

import argparse
import json
import os
from contextlib import ExitStack
from importlib.util import find_spec

import numpy as np

FEATURES, BATCH, REPORT_EVERY = 10, 20, 5

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--nodes", type=int, default=3)
parser.add_argument("--rounds", type=int, default=10)
parser.add_argument("--epochs", type=int, default=2, help="on each node, in each round")
parser.add_argument("--lr", type=float, default=0.05)
parser.add_argument(
    "--report",
    choices=["events", "lines"],
    default="events" if find_spec("tensorboardX") else "lines",
    help="event files as Fed-BioMed writes them (needs tensorboardX), or lines in $QBOARD_METRICS",
)
args = parser.parse_args()
random = np.random.default_rng(0)


def probabilities(weights, x):
    return 0.5 + 0.5 * np.tanh(x @ weights / 2)


def loss(weights, x, y):
    return float(np.mean(np.logaddexp(0, x @ weights) - y * (x @ weights)))


def patients(truth, centre, count):
    x = random.normal(centre, 1, (count, FEATURES))
    return x, (random.random(count) < probabilities(truth, x)).astype(float)


class Lines:
    """qboard works out the steps from the counters."""

    def __init__(self, closing):
        path = os.environ.get("QBOARD_METRICS", os.devnull)
        self.file = closing.enter_context(open(path, "a", buffering=1))  # noqa: SIM115

    def __call__(self, node, tag, value, step, **counters):
        print(json.dumps({"node": node, **counters, tag: value}), file=self.file)


class Events:
    """One writer for each node, as Fed-BioMed's monitor has."""

    def __init__(self, closing):
        from tensorboardX import SummaryWriter

        self.writers = {
            node: closing.enter_context(SummaryWriter(f"Experiment_0000/runs/{node}", flush_secs=2))
            for node in training
        }

    def __call__(self, node, tag, value, step, **counters):
        self.writers[node].add_scalar(tag, value, step)


def train_on(node, shared, round_):
    weights, (x, y) = shared.copy(), training[node]
    for epoch in range(1, args.epochs + 1):
        batches = random.permutation(len(x)).reshape(-1, BATCH)
        for iteration, rows in enumerate(batches, 1):
            weights -= args.lr * x[rows].T @ (probabilities(weights, x[rows]) - y[rows]) / BATCH
            if iteration % REPORT_EVERY == 0:
                step = ((round_ - 1) * args.epochs + epoch - 1) * len(batches) + iteration
                counters = {"round": round_, "epoch": epoch, "iteration": iteration}
                report(node, "loss", loss(weights, x, y), step, **counters)
    return weights


truth = random.normal(0, 1, FEATURES)
training, held_out = {}, {}
for number in range(1, args.nodes + 1):
    centre = random.normal(0, 0.7, FEATURES)
    training[f"hospital-{number}"] = patients(truth, centre, 100 * (number + 1))
    held_out[f"hospital-{number}"] = patients(truth, centre, 200)
sizes = [len(y) for _, y in training.values()]

with ExitStack() as closing:
    report = Events(closing) if args.report == "events" else Lines(closing)
    shared = np.zeros(FEATURES)
    for round_ in range(1, args.rounds + 1):
        shared = np.average([train_on(node, shared, round_) for node in training], 0, sizes)
        for node, (x, y) in held_out.items():
            report(node, "val_loss", loss(shared, x, y), round_, round=round_)
        print(f"Averaged the models of {len(training)} nodes ({round_} of {args.rounds})")
