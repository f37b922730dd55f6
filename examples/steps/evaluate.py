"""Scores a polynomial on the test split, which the sweep has not seen."""

import argparse

import numpy as np

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--model", required=True)
model = np.load(parser.parse_args().model)

x, y = np.load(str(model["data"]))["test"]
print(f"test_loss={np.mean((np.polyval(model['weights'], x) - y) ** 2):.5f}")
