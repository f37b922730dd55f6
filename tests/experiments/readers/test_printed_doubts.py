"""Printed lines that could be misread: labels, torn ends, whole numbers, and many values."""

import pytest

from experiments.readers.points import MAX_TAGS
from experiments.readers.printed import read
from experiments.readers.printed.labels import possible_ranks
from tests.experiments.readers.polling import NOW, poll
from tests.experiments.readers.test_printed import curves

LABELS = pytest.mark.parametrize("label", ["[{}] loss: 0.5\n", "{}: loss=0.5\n"])


@LABELS
@pytest.mark.parametrize("epochs", [[3], [0, 1], [0, 1, 2], range(1, 30), [0, 5000, 10000]])
@pytest.mark.parametrize(
    ("command", "count"),
    [("python a.py", 1), ("python a.py", 4), ("bash a.sh", 1), ("mpirun -n 1 python a.py -x", 1)],
)
def test_a_scripts_own_counter_is_a_step_and_no_rank(label, epochs, command, count):
    text = "".join(map(label.format, epochs))
    polled = poll(read, text, every=5, ranks=possible_ranks(command, 0, count))
    assert polled.curves() == {"loss": [(epoch, 0.5) for epoch in epochs]}


@LABELS
@pytest.mark.parametrize(
    ("command", "labels"),
    [
        ("srun -n 2 -l python a.py", [0, 1]),
        ("mpiexec -prepend-rank -n 2 python a.py", [0, 1]),
        ("torchrun --nproc_per_node 2 a.py", [0, 1, 1, 0]),
        ("bash a.sh", [1, 0]),
    ],
)
def test_labels_are_ranks_when_the_command_starts_ranks(label, command, labels):
    text = "".join(map(label.format, labels))
    polled = poll(read, text, every=5, ranks=possible_ranks(command, 0, 1))
    assert set(polled.curves()) == {("loss", 0), ("loss", 1)}


def test_a_rank_may_print_its_own_number():
    polled = poll(read, "[2] loss: 0.5\n" * 4, ranks=possible_ranks("python a.py", 2, 4))
    assert polled.curves() == {("loss", 2): [(1, 0.5), (2, 0.5), (3, 0.5), (4, 0.5)]}


def test_a_label_before_a_step_is_its_epoch_and_may_follow_a_rank():
    text = "".join(f"[{epoch}] step {step} loss 0.5\n" for epoch in (1, 2) for step in (50, 51))
    assert [step for step, _ in curves(text)["loss"]] == [50, 51, 101, 102]
    assert curves("[1,2]<stdout>:[7] loss: 0.5\n") == {("loss", 2): [(7, 0.5)]}


@pytest.mark.parametrize(
    ("end", "ended_normally", "value"),
    [
        ("0.1234", True, 0.1234),
        ("0.1234\n", False, 0.1234),
        ("0.1234 lr 0.0", False, 0.1234),
        ("0.1234", False, None),
        ("0.12", True, None),
        ("0.", True, None),
        ("0", True, None),
        ("1.2345e-", True, None),
    ],
)
def test_a_number_that_may_be_torn_gives_no_point(end, ended_normally, value):
    text = "".join(f"step {step} loss 0.5678\n" for step in (1, 2, 3)) + f"step 4 loss {end}"
    polled = poll(read, text, every=7, ended_normally=ended_normally)
    assert polled.curves()["loss"][3:] == ([(4, value)] if value else [])
    assert "lr" not in polled.curves()
    assert value or "ends in mid-line" in polled.warnings[0]


def test_a_torn_result_is_no_result_and_a_short_last_number_is_whole():
    assert poll(read, "result: 0.").result is None
    assert poll(read, "result: 0.2", ended_normally=False).result is None
    assert curves("loss 0.75\nloss 0.25\nloss 0.1")["loss"][-1] == (3, 0.1)


@pytest.mark.parametrize(
    ("line", "values"),
    [
        ("loss=0", {"loss": 0}),
        ("val_loss: 2", {"val_loss": 2}),
        ("accuracy: 1", {"accuracy": 1}),
        ("epoch 1 val_error 0", {"val_error": 0}),
        ("{'f1': 1}", {"f1": 1}),
        ("step 1 total_loss: 0.5 lm_loss: 0.25", {"total_loss": 0.5, "lm_loss": 0.25}),
        ("1/9 [00:01<00:08, reduced_train_loss=2.5]", {"reduced_train_loss": 2.5}),
        ("[1]\tvalidation_0-mlogloss:0.5", {"validation_0-mlogloss": 0.5}),
        ("[1]     train-auc:1     eval-auc:0.5", {"train-auc": 1, "eval-auc": 0.5}),
    ],
)
def test_whole_numbers_and_losses_of_other_names_give_points(line, values):
    assert curves(line + "\n") == {tag: [(1, value)] for tag, value in values.items()}


def test_the_objective_is_read_however_many_values_come_before_it():
    values = "".join(f" - loss_{number}: 0.5" for number in range(MAX_TAGS + 9))
    text = f"Epoch 1/1\n9/9 - 1s{values} - val_loss: 0.25\n"
    found = poll(read, text, priority=lambda tag: tag == "val_loss").curves()
    assert (len(found), found["val_loss"]) == (MAX_TAGS + 1, [(1, 0.25)])


def test_each_job_of_a_hydra_sweep_has_its_own_curves():
    text = "".join(
        f"[2026-03-11 09:10:11,201][HYDRA] \t#{job} : lr=0.{job}\nstep 1 loss {job}.5\n"
        for job in (0, 1)
    )
    assert curves(text) == {("loss", "job 0"): [(1, 0.5)], ("loss", "job 1"): [(1, 1.5)]}


def test_reading_goes_on_from_the_state_that_the_first_release_stored():
    state = {
        "keys": [["loss", None, None]],
        "warned": [],
        "line": 4,
        "unfinished": "epoch 2 step 20 lo",
        "pieces": {},
        "writer": "",
        "hydra": False,
        "ranks": [[None, {"epoch": 2}, [["loss", 10, 30, 2, "steps"]]]],
        "encoding": "utf-8",
        "result": None,
        "switched_off": [],
    }
    reading = read(b"ss 0.5\nepoch 3 step 10 loss 0.25\n", state, now=NOW, final=True)
    [points] = reading.points.values()
    assert points[["step", "value"]].tolist() == [(40, 0.5), (50, 0.25)]
