from itertools import permutations

import pytest

from experiments.engine.ingest import curves
from experiments.models import Series
from tests.factories.objectives import best, end, exported, objectives, plan, report
from tests.factories.results import record, shown

FED = "VALIDATION ON GLOBAL UPDATES"


@pytest.mark.parametrize(
    ("chosen", "others", "goal"),
    [
        ("eval_loss", ["loss", "train_loss", "eval_accuracy", "eval_runtime"], "min"),
        (("runs/x/loss_val", "loss"), [("runs/x/loss_train", "loss")], "min"),
        (("T vs. Validation Loss_Validation", "T vs. Validation Loss"),
         [("T vs. Validation Loss_Training", "T vs. Validation Loss")], "min"),
        (("lr1_val", "loss"), [("lr1_train", "loss")], "min"),
        (("validation", "epoch_loss"), [("validation", "evaluation_loss_vs_iterations")], "min"),
        (f"{FED}/Loss", ["TRAINING/Loss", "VALIDATION ON LOCAL UPDATES/Loss"], "min"),
        (f"{FED}/ACCURACY", ["TRAINING/Loss"], "max"),
        ("val_loss", ["test_loss", "best_val_loss", "val_box_loss"], "min"),
        ("test_loss", ["loss"], "min"),
        ("total_loss", ["loss_cls", "box_loss", "loss_scale"], "min"),
        ("lm_loss", ["loss_scale", "grad_norm"], "min"),
        ("reduced_train_loss", ["train_step_timing"], "min"),
        ("validation_1-logloss", ["validation_0-logloss"], "min"),
        ("eval-rmse", ["train-rmse"], "min"),
        ("eval-auc", ["train-auc"], "max"),
    ],
)  # fmt: skip
def test_validation_goes_before_training_however_it_is_spelt(chosen, others, goal, submit):
    experiment, runs = plan(submit, "a")
    end(runs["a"], dict.fromkeys(others, 0.25) | {chosen: 0.5})
    experiment.refresh_from_db()
    assert (runs["a"].objective, experiment.objective_goal) == (0.5, goal)
    assert runs["a"].score == (0.5 if goal == "min" else -0.5)


@pytest.mark.parametrize("order", list(permutations("abc")))
def test_one_metric_serves_all_runs_whatever_order_they_end_in(order, submit, client):
    experiment, runs = plan(submit, "abc")
    reports = {"a": {"loss": 0.01}, "b": {"loss": 1, "val_loss": 0.4}, "c": {"eval_loss": 0.5}}
    for label in order:
        end(runs[label], reports[label])
    assert objectives(experiment) == {"a": None, "b": 0.4, "c": 0.5}
    assert best(client, experiment) == ("b", "val_loss", "min")
    messages = [run.message for run in experiment.runs.all()]
    assert messages == ["It has no objective, as it reported no val_loss.", "", ""]


@pytest.mark.parametrize("order", ["ab", "ba"])
@pytest.mark.parametrize(
    ("keys", "one", "other"),
    [({}, "result:", "val_loss"), ({"metric": "accuracy"}, "accuracy", "eval/accuracy")],
)
def test_no_run_falls_back_to_another_metric(order, keys, one, other, submit):
    experiment, runs = plan(submit, "ab", objective=keys)
    for label in order:
        end(runs[label], {one: 2.0} if label == "a" else {other: 1.0})
    assert objectives(experiment) == {"a": 2, "b": None}


def test_the_metric_and_its_direction_are_named_with_the_number(submit, client):
    experiment, runs = plan(submit, "ab", objective={"metric": "val_accuracy"})
    end(runs["a"], {"val_accuracy": 0.2})
    end(runs["b"], {"val_accuracy": 0.9})
    assert best(client, experiment) == ("b", "val_accuracy", "max")
    listed = client.get("/api/v1/runs/").json()["results"]
    one = client.get(f"/api/v1/runs/{runs['a'].pk}/").json()
    for row in [*listed, one, *exported(client, experiment).values()]:
        assert (row["objective_metric"], row["objective_goal"]) == ("val_accuracy", "max")
    for page in (experiment, runs["a"]):
        assert "val_accuracy, maximised" in client.get(page.get_absolute_url()).text


def test_several_writers_are_averaged_and_named(submit, client):
    experiment, runs = plan(submit, "a")
    end(runs["a"], {("multirun/0", "loss"): 1.0, ("multirun/1", "loss"): 2.0})
    assert (runs["a"].objective, exported(client, experiment)["a"]["metrics.loss"]) == (1.5, "1.5")
    assert "mean of 2 curves of loss: multirun/0 (1), multirun/1 (2)" in runs["a"].message


@pytest.mark.parametrize(
    ("pick", "first_step", "value"), [("last", 5, 3), ("best", 5, 1), ("best", 0, 3)]
)
def test_an_earlier_attempts_directory_is_no_second_writer(pick, first_step, value, submit):
    _, runs = plan(submit, "a", objective={"pick": pick})
    report(runs["a"], {("monday", "loss"): 1.0, ("tuesday", "loss"): 3.0})
    Series.objects.filter(origin="tuesday").update(attempt=2, first_step=first_step)
    end(runs["a"], {})
    assert (runs["a"].objective, runs["a"].message) == (value, "")


def test_cells_filters_and_order_go_by_the_mean_of_ranks_and_nodes(submit, client):
    experiment, runs = plan(submit, "abcde")
    report(runs["a"], {(node, "loss"): it for node, it in zip("xyz", (0.1, 0.9, 0.8), strict=True)})
    record(runs["a"], "loss", [9], kind="printed")  # a log that mixes the nodes
    for rank in range(3):
        record(runs["b"], "loss", [0.1], rank)
        record(runs["c"], "loss", [rank], rank, kind="printed")
        record(runs["d"], "loss", [0.0 if rank else float("nan")], rank)
    record(runs["c"], "loss", [0.75], 0)
    cells = {label: row["metrics.loss"] for label, row in exported(client, experiment).items()}
    assert cells == {"a": "0.6", "b": "0.1", "c": "1.25", "d": "nan", "e": ""}

    def found(**query):
        return "".join(shown(client.get(experiment.get_absolute_url(), query)))

    assert [found(q=q) for q in ("loss<=0.1", "loss>0.59 loss<0.61", "loss=1.25")] == list("bac")
    assert (found(ordering="metrics.loss"), found(ordering="-metrics.loss")) == ("bacde", "cabde")


def test_keras_folders_get_a_column_each(submit, client):
    experiment, runs = plan(submit, "ab")
    for label, train, val in (("a", 0.1, 0.9), ("b", 0.5, 0.2)):
        tag = "epoch_loss"
        end(runs[label], {("logs/train", tag): train, ("logs/validation", tag): val})
    row = exported(client, experiment)["a"]
    assert {name: cell for name, cell in row.items() if name.startswith("metrics.")} == {
        "metrics.train/epoch_loss": "0.1",
        "metrics.validation/epoch_loss": "0.9",
    }
    page = experiment.get_absolute_url()
    for name, label in {"val_loss": "b", "validation/epoch_loss": "b", "loss": "a"}.items():
        assert shown(client.get(page, {"q": f"{name}<0.3"})) == [label]
    assert shown(client.get(page, {"ordering": "metrics.train/epoch_loss"})) == ["a", "b"]
    assert (
        "train/epoch_loss or validation/epoch_loss" in client.get(page, {"q": "epoch_loss<1"}).text
    )


@pytest.mark.parametrize("keys", [{}, {"metric": "val_loss"}])
def test_the_objectives_name_finds_running_runs_by_their_cell(keys, submit, client):
    experiment, runs = plan(submit, "abcde", objective=keys)
    end(runs["a"], {"val_loss": 0.2})
    end(runs["b"], {"val_loss": 0.4})
    report(runs["c"], {"val_loss": [0.9, 0.1]})
    report(runs["d"], {("validation", "epoch_loss"): 0.1})
    report(runs["e"], {"val_loss": [0.1, 0.9]})
    page = experiment.get_absolute_url()
    assert shown(client.get(page, {"q": "val_loss<0.3"})) == list("acd")
    assert shown(client.get(page, {"q": "val_loss!=0.1"})) == list("abe")
    assert shown(client.get(page, {"q": "objective<0.3"})) == ["a"]


def test_the_cap_on_curves_leaves_room_for_the_objective(submit, drive, monkeypatch):
    monkeypatch.setattr(curves, "MAX_SERIES", 3)
    tags = [*(f"x{n}" for n in range(4)), *(f"loss_{n}" for n in range(9))]
    line = "{" + "".join(f'"{tag}": 0.1, ' for tag in tags) + '"val_loss": 0.7}'
    experiment = submit(f"echo '{line}' >>$QBOARD_METRICS")
    drive()
    run = experiment.runs.get()
    assert (run.objective, run.series.count()) == (0.7, 7)


def test_result_lines_of_several_ranks_are_averaged(submit, drive):
    command, size = "echo result: $((QBOARD_RANK * 2 + 1))", {"ranks_per_node": 2}
    both = [submit(command, resources=size, objective=keys) for keys in ({}, {"across": "first"})]
    drive()
    assert [experiment.runs.get().objective for experiment in both] == [2, 1]
