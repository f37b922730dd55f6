"""Each rank trains a small network on its own shard of a noisy curve, with numpy alone."""

import argparse
import json
import os
import time

import numpy as np

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--lr", type=float, default=0.05)
parser.add_argument("--steps", type=int, default=200)
parser.add_argument("--pause", type=float, default=0.0, help="seconds a step, to watch it learn")
args = parser.parse_args()

rank = int(os.environ.get("QBOARD_RANK", 0))
ranks = int(os.environ.get("QBOARD_RANKS", 1))

# All ranks make the same data. Each keeps one stretch of it, so their losses differ.
data = np.random.default_rng(0)
x = np.sort(data.uniform(-3, 3, (2000, 1)), axis=0)
y = np.sin(2 * x) + 0.3 * x**2 * (x > 0) + data.normal(0, 0.1, x.shape)
shard = np.array_split(np.arange(len(x)), ranks)[rank]
held_out, kept = shard[::5], np.setdiff1d(shard, shard[::5])
x = (x - x[shard].mean()) / x[shard].std()

random = np.random.default_rng(rank + 1)
w1, b1 = random.normal(0, 1, (1, 32)), random.normal(0, 1, 32)
w2, b2 = random.normal(0, 0.2, (32, 1)), np.zeros(1)


def forward(rows):
    hidden = np.tanh(x[rows] @ w1 + b1)
    return hidden, hidden @ w2 + b2 - y[rows]


print(f"rank {rank} of {ranks} trains on {len(kept)} samples")
with open(os.environ.get("QBOARD_METRICS", os.devnull), "a", buffering=1) as metrics:
    for step in range(1, args.steps + 1):
        batch = random.choice(kept, 64)
        hidden, error = forward(batch)
        back = error @ w2.T * (1 - hidden**2)
        w2 -= args.lr * hidden.T @ error / len(batch)
        b2 -= args.lr * error.mean(axis=0)
        w1 -= args.lr * x[batch].T @ back / len(batch)
        b1 -= args.lr * back.mean(axis=0)

        loss, val_loss = float((error**2).mean()), float((forward(held_out)[1] ** 2).mean())
        print(json.dumps({"step": step, "loss": loss, "val_loss": val_loss}), file=metrics)
        if step % 10 == 0:
            print(f"step {step} loss={loss:.4f} val_loss={val_loss:.4f}")
        time.sleep(args.pause)
