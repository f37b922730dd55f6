"""Fits a polynomial, and writes it to model.npz with the path of its data."""

import argparse

import numpy as np

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--data", required=True)
parser.add_argument("--degree", type=int, default=3)
args = parser.parse_args()

data = np.load(args.data)
weights = np.polyfit(*data["train"], args.degree)
np.savez("model.npz", weights=weights, data=args.data)
x, y = data["val"]
print(f"val_loss={np.mean((np.polyval(weights, x) - y) ** 2):.5f}")
