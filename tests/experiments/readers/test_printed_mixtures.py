"""Logs in which lines of several kinds speak of the same metric."""

import pytest

from tests.experiments.readers.test_printed import curves

FULL = "[==========]"


def bar(title, counter, loss):
    return f"\r{title}: {counter * 50}%|##| {counter}/2 [00:01<00:01, 1.00it/s, loss={loss}]"


def test_a_validation_bar_inside_a_keras_epoch_is_not_the_epoch():
    text = "".join(
        f"Epoch {epoch}/2\n\r7/8 [========>.] - ETA: 0s - loss: 9.0Epoch 1/2\n"
        f"\r1/3 [==>.......] - ETA: 0s - loss: 7.0\r3/3 {FULL} - 1s 4ms/step - loss: 7.0\n"
        f"\r8/8 {FULL} - 4s 9ms/step - loss: {loss}\n"
        for epoch, loss in ((1, 0.5), (2, 0.25))
    )
    assert curves(text) == {"loss": [(1, 0.5), (2, 0.25)]}


def test_a_keras_epoch_may_end_beyond_its_total():
    text = f"Epoch 3/4\n832/800 {FULL} - 4s - loss: 0.5 - mean iou: 0.25\n"
    assert curves(text) == {"loss": [(3, 0.5)], "mean iou": [(3, 0.25)]}


def test_a_scripts_own_lines_stay_off_the_curves_of_keras():
    text = (
        "Epoch 1/2\n8/8 - 1s - loss: 0.5\nepoch 1 loss 0.5001 f1: 0.75\n"
        "Epoch 2/2\n8/8 - 1s - loss: 0.25\nLoss: 0.9\n"
    )
    assert curves(text) == {"loss": [(1, 0.5), (2, 0.25)], "f1": [(1, 0.75)]}


def test_an_epochs_summary_has_a_curve_of_its_own():
    text = "".join(
        f"{bar('train', 1, e + 0.5)}{bar('train', 2, e + 0.25)}\nEpoch {e} | mean loss: {e}.4\n"
        for e in (1, 2)
    )
    assert curves(text) == {
        "loss": [(1, 1.5), (2, 1.25), (3, 2.5), (4, 2.25)],
        "loss_epoch": [(1, 1.4), (2, 2.4)],
    }


def test_bars_of_which_only_the_last_draw_was_kept_run_on():
    text = f"{bar('Epoch 1/2', 2, 0.5)}\n{bar('Epoch 2/2', 2, 0.25)}\n"
    assert curves(text) == {"loss": [(2, 0.5), (4, 0.25)]}


def test_a_step_on_a_line_of_its_own_goes_for_the_values_below_it():
    text = "step: 10\nloss: 0.5\nacc: 0.25\n--- Step 20/90 ---\nloss: 0.4\n"
    assert curves(text) == {"loss": [(10, 0.5), (20, 0.4)], "acc": [(10, 0.25)]}


def test_values_under_a_heading_take_its_phase_and_epoch():
    text = (
        "Epoch 4/9 (12.5s)\n\tTrain Loss: 0.5\nValidation results:\n  Loss: 0.75\n  Acc: 0.25\n"
        "Epoch 5\nloss: 0.4  [ 8/80]\nTest Error: \n Accuracy: 50.0%, Avg loss: 0.6 \n"
    )
    assert curves(text) == {
        "train_loss": [(4, 0.5)],
        "val_loss": [(4, 0.75)],
        "val_acc": [(4, 0.25)],
        "loss": [(8, 0.4)],
        "test_accuracy": [(5, 0.5)],
        "test_loss": [(5, 0.6)],
    }


@pytest.mark.parametrize(
    ("line", "tag"),
    [
        ("step 7 loss: tensor(0.5000, device='cuda:0')", "loss"),
        ("I0102 03:04:05.6 78 losses.py:91] Iteration 7, loss = 0.5", "loss"),
        ("epoch 7: val loss is 0.5", "val_loss"),
        ("step 7 Loss D: 0.5", "loss_d"),
        ("Saving dict for global step 7: global_step = 7, loss = 0.5", "eval_loss"),
        ("step 7, validation: {'loss': 0.5}", "val_loss"),
        ("[1,mpirank:2,node-1]<stdout>:epoch 7: {'f1': 0.5}", ("f1", 2)),
    ],
)
def test_a_line_gives_its_one_value_and_nothing_beside_it(line, tag):
    assert curves(line) == {tag: [(7, 0.5)]}


@pytest.mark.parametrize(
    "text",
    [
        "Step 1/9 : FROM debian:12.5\nStep 2/9 : ENV CUDA=12.1",
        "Step 0: MaxRSS=1200 AveCPU=3.5 ExitCode=0",
        "train:\n  epoch: 10\n  box_loss: 0.05\ntest:\n  nms_iou: 0.5\ncls_loss_gain: 0.5",
    ],
)
def test_builds_accounting_and_laid_out_settings_give_nothing(text):
    assert curves(text) == {}
