"""A worker collects garbage rarely, so what a reading has used must be freed when it returns."""

import gc
import json

import numpy as np
import pytest

from experiments.readers import events
from experiments.readers.kinds import KINDS, ReadOptions
from experiments.readers.points import POINT

STEPS = range(1, 200)


def lines(make):
    return "".join(f"{make(step)}\n" for step in STEPS).encode()


FILES = [
    ("log", lines("Epoch [1/5], Step [{0}/200], Loss: 0.{0}".format)),
    ("log", lines("[rank1]: step {0} loss=0.{0}".format)),
    ("log", lines("Epoch 1: 5%|#| {0}/200 [00:01<00:09, 9.5it/s, loss=0.{0}]".format)),
    ("lines", lines(lambda step: json.dumps({"step": step, "loss": 1 / step}))),
    ("table", b"epoch,loss\n" + lines("{0},0.{0}".format)),
    ("events", events.scalar_events("loss", np.array([(n, n, 1 / n) for n in STEPS], POINT))),
]


@pytest.mark.parametrize(("kind", "data"), FILES, ids=[kind for kind, _ in FILES])
def test_a_reading_leaves_no_cycle_of_references(kind, data):
    def read():
        return KINDS[kind].read(data, {}, ReadOptions("metrics.csv", 0, final=True)).points

    assert read()  # which also fills the caches
    gc.collect()
    read()
    assert gc.collect() == 0
