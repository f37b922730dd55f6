"""Fits a line slowly, saves checkpoints, and goes on from the last one. It needs only Python."""

import argparse
import json
import os
import random
import signal
import sys
import time
from pathlib import Path

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--steps", type=int, default=600)
parser.add_argument("--pause", type=float, default=0.1, help="seconds a step")
args = parser.parse_args()

checkpoint = Path(os.environ.get("QBOARD_CHECKPOINT_DIR", ".")) / "model.json"
state = json.loads(checkpoint.read_text()) if checkpoint.exists() else {"step": 0, "w": 0, "b": 0}
print(f"starting after step {state['step']}")

# Saving inside a handler could catch the model in mid-update, so the handler only takes note.
warnings = []
signal.signal(signal.SIGUSR1, lambda number, frame: warnings.append(number))


def save():
    draft = checkpoint.with_suffix(".draft")
    draft.write_text(json.dumps(state))
    draft.replace(checkpoint)  # a job that is killed now leaves the old one whole


with open(os.environ.get("QBOARD_METRICS", os.devnull), "a", buffering=1) as metrics:
    while state["step"] < args.steps:
        state["step"] += 1
        data = random.Random(state["step"])
        batch = [(x, 3 * x - 1) for x in (data.uniform(-1, 1) for _ in range(16))]
        errors = [(x, state["w"] * x + state["b"] - y) for x, y in batch]
        state["w"] -= 0.02 * sum(x * error for x, error in errors) / len(batch)
        state["b"] -= 0.02 * sum(error for _, error in errors) / len(batch)
        loss = sum(error**2 for _, error in errors) / len(batch)
        print(json.dumps({"step": state["step"], "loss": loss}), file=metrics)

        if warnings:
            save()
            print(f"time is nearly up; saved step {state['step']}")
            sys.exit(75)
        if state["step"] % 25 == 0:  # for a failed node, which gives no warning
            save()
        time.sleep(args.pause)
save()
