"""Writes noisy points of a curve, split three ways, to data.npz."""

import numpy as np

random = np.random.default_rng(0)
splits = {}
for name, size in (("train", 25), ("val", 200), ("test", 200)):
    x = random.uniform(-1, 1, size)
    splits[name] = np.stack([x, np.sin(3 * x) + random.normal(0, 0.1, size)])
np.savez("data.npz", **splits)
