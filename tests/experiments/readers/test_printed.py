import io
import json
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from tqdm import tqdm

from experiments.readers.points import MAX_TAGS
from experiments.readers.printed import read
from tests.experiments.readers.polling import cuts, poll, seeded

RECORDED = Path(__file__).with_name("recorded")
KERAS = "Epoch 1/2\n9/9 - 6s - loss: 0.5000\nEpoch 2/2\n9/9 - 6s - loss: nan\n"


def curves(text):
    """The curves of a log, which must be the same when it comes a few bytes at a time."""
    polled = poll(read, text)
    assert poll(read, text, every=1 if len(text) < 500 else 13) == polled
    return polled.curves()


def recorded(name):
    return curves((RECORDED / f"{name}.txt").read_bytes())


def test_public_samples_give_their_points_wherever_they_are_cut(shared):
    for sample in json.loads((shared / "formats/metrics/logs.json").read_text()):
        expected = {}
        for point in sample["points"]:
            name = point["tag"] if point["rank"] is None else (point["tag"], point["rank"])
            expected.setdefault(name, []).append((point["step"], point["value"]))
        if sample["id"] == "hf4":  # the sample counts lines, but its bar states the true steps
            for tag, points in expected.items():
                steps = (500, 1000)[-len(points) :]
                expected[tag] = [(s, value) for s, (_, value) in zip(steps, points, strict=True)]
        polled = poll(read, sample["text"], every=1)
        assert polled.curves() == curves(sample["text"]) == expected, sample["id"]
        assert polled.result == (repr(sample["objective"]) if "objective" in sample else None)


@pytest.mark.parametrize("prefix", ["", "[1,0]<stdout>:", " 3: "])
def test_ordinary_text_gives_nothing(prefix):
    lines = [prefix + line for line in (RECORDED / "ordinary.txt").read_text().splitlines()]
    assert [line for line in lines if poll(read, line).points] == []
    whole = poll(read, "\n".join(lines))
    assert (whole.points, whole.result, whole.warnings) == ({}, None, [])


def test_keras_3_through_three_fits_with_checkpoints_and_an_evaluation():
    found = recorded("keras3")
    history = [0.7746, 0.7710, 0.7809, 0.7774, 0.7738, 0.7704]
    assert found["loss"] == list(enumerate(history, 1))
    assert found["val_loss"] == [(1, 0.8165), (2, 0.8127)]
    assert set(found) == {"loss", "accuracy", "val_loss", "val_accuracy"}


def test_lightning_2_with_its_validation_bars():
    assert recorded("lightning2") == {
        "train_loss": list(enumerate([1.65, 2.16, 0.607, 0.477, 0.82, 0.184], 1)),
        "val_loss": [(3, 0.653), (6, 0.255)],
    }


def test_transformers_5_between_its_bars():
    found = recorded("transformers5")
    assert found["loss"] == [(2, 1.589), (4, 2.553), (6, 1.994)]
    assert found["eval_loss"] == [(3, 2.045), (6, 2.045)]
    assert set(found) == {"loss", "grad_norm", "learning_rate", "eval_loss", "train_loss"}


def test_a_real_mpirun_log_gives_each_ranks_loss():
    found = recorded("mpirun")
    assert (found["loss", 0][0], found["loss", 1][-1]) == ((0, 18.410566), (19, 0.48664))


def test_tqdm_bars_run_on_across_epochs_and_validation_stays_apart():
    file = io.StringIO()
    for epoch in (1, 2):
        for title in (f"Epoch {epoch}/2", "Validating"):
            with tqdm(total=2, desc=title, file=file, mininterval=0) as bar:
                for batch in (1, 2):
                    bar.update()
                    bar.set_postfix(loss=epoch + batch / 10, file="a.png")
    expected = [(1, 1.1), (2, 1.2), (3, 2.1), (4, 2.2)]
    assert curves(file.getvalue()) == {"loss": expected, "val_loss": expected}


def test_tqdm_without_a_total_and_with_the_loss_in_its_title():
    file = io.StringIO()
    with tqdm(file=file, mininterval=0) as bar:
        for loss in (0.5, 0.25):
            bar.update()
            bar.set_description(f"loss: {loss}")
    assert curves(file.getvalue()) == {"loss": [(1, 0.5), (2, 0.25)]}


@pytest.mark.parametrize(
    ("line", "step", "values"),
    [
        ("step=3 loss=0.5 lr=1e-3 rank=1", 3, {"loss": 0.5, "lr": 0.001}),
        ("Epoch 2/9 - loss: 0.5 - val_acc: 0.75", 2, {"loss": 0.5, "val_acc": 0.75}),
        ("Epoch [1/5], Step [100/600], Loss: 0.5000", 100, {"loss": 0.5}),
        ("[1,  2000] loss: 2.250", 2000, {"loss": 2.25}),
        ("[0/5][50/1583]\tLoss_D: 0.5\tLoss_G: 4.5", 50, {"Loss_D": 0.5, "Loss_G": 4.5}),
        ("iter 10: loss 3.25, time 12.50ms", 10, {"loss": 3.25}),
        ("step 0: train loss 4.5, val loss 4.25", 0, {"train_loss": 4.5, "val_loss": 4.25}),
        ("Epoch: [0][ 10/505]\tTime 0.3 (0.4)\tLoss 6.5e+00 (7.0)", 10, {"loss": 6.5}),
        ("Epoch 3 | Val Loss: 0.5 | Acc: 98.41%", 3, {"val_loss": 0.5, "val_acc": 0.9841}),
        ("loss: 2.5  [   64/60000]", 64, {"loss": 2.5}),
        ("INFO:tensorflow:loss = 0.5, step = 100 (0.3 sec)", 100, {"loss": 0.5}),
        ("2024-05-01 10:00:00,123 - train - INFO - loss: 0.5", 1, {"loss": 0.5}),
        ("[rank 1] step 1,200 loss=-inf", 1200, {"loss": "-inf"}),
        ("Iteration 7, loss = 0.25", 7, {"loss": 0.25}),
        ("step 5: energy=-1.5", 5, {"energy": -1.5}),
        ("step 5 loss 2", 5, {"loss": 2}),
        ("step: 4, train/loss: tensor(0.5000, grad_fn=<Mse>)", 4, {"train/loss": 0.5}),
        ("[9]\ttrain-rmse:0.5\teval-rmse:0.75", 9, {"train-rmse": 0.5, "eval-rmse": 0.75}),
        ("| epoch 1 | 200/ 2983 batches | ms/batch 15.4 | ppl 20.5", 200, {"ppl": 20.5}),
        ("Epoch 2 Train: loss=0.5 Val: loss=0.75", 2, {"loss": 0.5, "val_loss": 0.75}),
        ("epoch 3 loss 0.5 time per step: 0.25", 3, {"loss": 0.5}),
        ("Episode 10\treward: 200", 10, {"reward": 200}),
        ("Test loss: 0.25", 1, {"test_loss": 0.25}),
        ("Validation: loss=0.25, accuracy=0.5", 1, {"val_loss": 0.25, "val_accuracy": 0.5}),
        ("\x1b[32mloss\x1b[0m=NaN", 1, {"loss": "nan"}),
        ('{"step": 8, "loss": 0.5, "name": "a"}', 8, {"loss": 0.5}),
        ("\r 50%|# | 1/2 [00:01<00:01, 1.0it/s]{'loss': 0.5, 'epoch': 1.0}", 1, {"loss": 0.5}),
        ("9/9 - 1s - loss: 0.5 - val_loss: 0.25", 1, {"loss": 0.5, "val_loss": 0.25}),
        ("Epoch 4/5\n6s - loss: 0.5", 4, {"loss": 0.5}),
        ("Epoch 4/5\n - 6s - loss: 0.5", 4, {"loss": 0.5}),
        ("Epoch 4/5\n-----\ntrain Loss: 0.5 Acc: 0.25", 4, {"train_loss": 0.5, "train_acc": 0.25}),
        ("Train Epoch: 2 [64/600 (11%)]\tLoss: 0.5", 664, {"loss": 0.5}),
        (
            "Test set: Average loss: 0.5, Accuracy: 98.41%",
            1,
            {"test_loss": 0.5, "test_accuracy": 0.9841},
        ),
    ],
)
def test_lines_as_scripts_print_them(line, step, values):
    assert curves(line) == {tag: [(step, value)] for tag, value in values.items()}


def test_a_batch_counter_runs_on_with_each_epoch():
    text = "".join(f"epoch {e} batch {b}/50 loss 0.5\n" for e in (1, 2) for b in (0, 20, 40))
    assert [step for step, _ in curves(text)["loss"]] == [0, 20, 40, 50, 70, 90]


@pytest.mark.parametrize(
    "prefix",
    [
        "[1,{}]<stdout>:",
        "Tue Mar  2 09:14:00 2021[1,{}]<stderr>:",
        "[{}]<stdout>:",
        "[{}] ",
        " {}: ",
        "[default{}]:",
    ],
)
def test_launcher_prefixes_part_the_ranks(prefix):
    text = "".join(prefix.format(r) + line for line in KERAS.splitlines(True) for r in (0, 3))
    assert curves(text) == {("loss", rank): [(1, 0.5), (2, "nan")] for rank in (0, 3)}


@pytest.mark.parametrize("prefix", ["[1,{}]<stdout>:", "[{}] "])
def test_lines_that_another_rank_interrupts_are_rejoined(prefix):
    a, b = prefix.format(0), prefix.format(1)
    text = f"{a}step 1 loss 0.2{b}step 1 loss 0.75\n{a}5\n"
    assert curves(text) == {("loss", 0): [(1, 0.25)], ("loss", 1): [(1, 0.75)]}


@pytest.mark.parametrize(
    ("text", "result"),
    [
        ("result: 1\nresult: 2.5e-05\nbye", "2.5e-05"),
        ("IMPROVE_RESULT val_loss:\t-0.5\n", "-0.5"),
        ("[1,0]<stdout>:result: val_loss: nan\r\n", "nan"),
        ("2024-05-01 10:00:00 MODEL RUNNER INFO  result: 7\n", "7.0"),
    ],
)
def test_the_last_result_line_is_the_result_and_no_point(text, result):
    for formats in (True, False):
        polled = poll(read, text, every=3, formats=formats)
        assert (polled.result, polled.points) == (result, {})


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-le"])
def test_logs_from_windows_read_the_same(encoding):
    assert curves(KERAS.replace("\n", "\r\n").encode(encoding)) == curves(KERAS)


def test_a_byte_that_is_no_text_does_not_join_two_numbers():
    assert curves("step 1 loss 5\xb13\n".encode("cp1252")) == {"loss": [(1, 5)]}


def test_an_over_long_line_is_skipped_with_a_warning():
    polled = poll(read, "loss=0.5\r\n" + "loss=1.5 " * 20000 + "\nloss=0.25\n", every=50000)
    assert polled.curves() == {"loss": [(1, 0.5), (2, 0.25)]}
    assert [warning[:7] for warning in polled.warnings] == ["Line 2 "]


def test_tags_and_ranks_are_capped():
    tags = "".join(f"step 1 loss_{n}=0.5\n" for n in range(MAX_TAGS + 5))
    polled = poll(read, "[1,5000]<stdout>:loss=0.5\n" + tags)
    assert (len(polled.points), len(polled.warnings)) == (MAX_TAGS, 2)


_pieces = st.sampled_from(
    [
        *(piece.encode() for piece in KERAS.splitlines(True)),
        *(RECORDED / "lightning2.txt").read_bytes().splitlines(True)[-12:],
        *(RECORDED / "keras3.txt").read_bytes().splitlines(True)[:4],
        *b"\r|\n|\b|\x1b[|\0|[1,0]<stdout>:|[1] | 2: |step |loss=|0.5|99999999999|%|e999".split(
            b"|"
        ),
        b"result: 1\n",
        b"{'loss': 0.5, 'step': 99999999999999999999999}\n",
    ]
)


@seeded
@given(st.lists(_pieces | st.binary(max_size=4), min_size=10, max_size=60), cuts)
def test_any_bytes_give_the_same_points_wherever_they_are_cut(pieces, fractions):
    assert poll(read, b"".join(pieces), fractions) == poll(read, b"".join(pieces))
