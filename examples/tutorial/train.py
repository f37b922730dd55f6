"""Fit a polynomial to a noisy curve. It needs only Python, and knows nothing of qboard."""

import argparse
import math
import random

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--lr", type=float, default=0.1)
parser.add_argument("--degree", type=int, default=3)
parser.add_argument("--epochs", type=int, default=30)
parser.add_argument("--seed", type=int, default=0)
args = parser.parse_args()
random.seed(args.seed)


def sample():
    x = random.uniform(-1, 1)
    return [x**power for power in range(args.degree + 1)], math.sin(3 * x) + random.gauss(0, 0.1)


train, held_out = [sample() for _ in range(200)], [sample() for _ in range(200)]
weights = [0.0] * (args.degree + 1)


def error(features, target):
    return sum(weight * features[i] for i, weight in enumerate(weights)) - target


def loss(samples):
    return sum(error(*one) ** 2 for one in samples) / len(samples)


for epoch in range(1, args.epochs + 1):
    random.shuffle(train)
    for features, target in train:
        step = args.lr * error(features, target)
        weights = [weight - step * features[i] for i, weight in enumerate(weights)]
    print(f"epoch {epoch} loss={loss(train):.5f} val_loss={loss(held_out):.5f}")
