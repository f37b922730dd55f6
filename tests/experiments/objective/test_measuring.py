import math

import numpy as np
import pytest

from experiments import objective
from experiments.metrics import store, writers
from experiments.models import Series
from experiments.readers.points import POINT
from experiments.spec import Objective


@pytest.fixture
def run(submit):
    return submit("true").runs.get()


def add(run, tag, *values, rank=None, directory="events", kind="events", **fields):
    origin = directory if rank is None else f"rank-{rank}"
    series = Series.objects.create(run=run, kind=kind, origin=origin, tag=tag, rank=rank, **fields)
    points = np.array([(step, 0, value) for step, value in enumerate(values)], POINT)
    store.append(series, points, attempt=1, host="n1")


def measure(run, **wanted):
    return objective.measure(run, Objective(**wanted))


def test_the_default_is_the_result_line_then_val_loss_then_loss(run):
    add(run, "lr", 0.9)
    assert measure(run) is None
    add(run, "loss", 1, 3)
    assert measure(run) == 3
    add(run, "val_loss", 2)
    assert measure(run) == 2
    run.printed_result = "0.0"
    assert measure(run) == 0


def test_a_named_metric_is_never_replaced_by_another(run):
    add(run, "loss", 3)
    run.printed_result = "1.0"
    assert (measure(run, metric="loss"), measure(run, metric="f1")) == (3, None)


def test_the_best_follows_the_goal_and_passes_over_nan(run):
    add(run, "loss", 2, 1, math.inf, 4, math.nan)
    assert (measure(run, pick="best"), measure(run, pick="best", goal="max")) == (1, 4)
    assert math.isnan(measure(run))
    add(run, "val_loss", math.nan)
    assert math.isnan(measure(run, pick="best"))


def test_across_ranks_it_is_the_lowest_ranks_or_the_mean_of_each_once(run):
    add(run, "loss", 1.25, rank=2, kind="lines")
    for rank, value in ((10, 6), (2, 1.2), (3, 1.75)):
        add(run, "loss", value, rank=rank, kind="printed")
    assert (measure(run, across="first"), measure(run)) == (1.25, 3)


@pytest.mark.parametrize(
    "names",
    [
        [("epoch_loss", "logs/train"), ("epoch_loss", "logs/validation")],
        [("loss", "train"), ("loss", "val")],
        [("Loss/train", "events"), ("Loss/validation", "events")],
        [("train/loss", "events"), ("val/loss", "events")],
        [("train_loss_epoch", "version_0"), ("valid_loss", "version_0")],
    ],
)
@pytest.mark.parametrize("across", ["first", "mean"])
def test_training_and_validation_are_told_apart_however_they_are_spelt(run, names, across):
    add(run, "loss", 9, directory="test")
    add(run, "test/loss", 9)
    for value, (tag, directory) in enumerate(names, 1):
        add(run, tag, value, directory=directory)
        assert objective.might_need(Objective(), tag, directory)
    assert (measure(run, metric="loss", across=across), measure(run, across=across)) == (1, 2)


def test_a_printed_value_yields_to_the_file_only_if_it_echoes_it(run):
    add(run, "train/loss", 0.123456)
    add(run, "loss", 0.12, rank=0, kind="printed")
    assert measure(run) == 0.12
    run.series.filter(kind="printed").update(hidden=True)
    assert measure(run) == 0.123456


@pytest.mark.parametrize(
    ("goal", "value", "score"),
    [("min", 2, 2), ("max", 2, -2), ("max", math.inf, None), ("min", math.nan, None)],
)
def test_a_score_is_finite_and_less_is_better(goal, value, score):
    assert objective.score(Objective(goal=goal), value) == score


def test_the_mean_curve_of_a_live_run_waits_for_its_slowest_writer():
    quick = np.array([(1, 0, 1), (2, 0, 3), (3, 0, 5)], POINT)
    slow = np.array([(2, 0, 1)], POINT)
    live, ended = (writers.mean_curve([quick, slow], ended=it) for it in (False, True))
    assert ([it.tolist() for it in live], ended[1].tolist()) == ([[2], [2]], [2, 3])
