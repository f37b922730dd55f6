"""Unchanged scripts that use the real trackers and training libraries, offline."""

from pathlib import Path

import pytest

from experiments.metrics import recorded_settings
from tests.experiments.engine.live_runs import curves
from tests.services.training import OFFLINE

pytestmark = [pytest.mark.service, pytest.mark.slow]

TRACKERS = """\
import os, time, mlflow, wandb
run = wandb.init(config={"optimizer": {"lr": 0.01}})
run.define_metric("val.*", step_metric="epoch")
mlflow.log_param("depth", 12)
for epoch, (loss, margin) in enumerate([(0.91, -1.5), (0.72, -2.5), (0.63, 1e-5)], 1):
    run.log({"epoch": epoch, "val": {"loss": loss}}, step=100 * epoch, commit=True)
    mlflow.log_metric("margin", margin, step=10 * epoch)
    while epoch == 2 and not os.path.exists("go-on"):
        time.sleep(0.1)
"""
LIGHTNING = """\
import lightning, torch
from lightning.pytorch import callbacks, loggers

class Model(lightning.LightningModule):
    def __init__(self, width=3):
        super().__init__()
        self.save_hyperparameters()
        self.layer = torch.nn.Linear(1, width)

    def training_step(self, batch, index):
        self.log("train_loss", 1 / 2**self.global_step, prog_bar=True)
        return self.layer(batch).sum()

    def validation_step(self, batch, index):
        self.log("val_loss", 3 / 4 ** (self.current_epoch + 1), prog_bar=True)

    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), 0.1)

data = torch.utils.data.DataLoader(torch.zeros(2, 1))
lightning.Trainer(
    max_epochs=3,
    log_every_n_steps=1,
    callbacks=[callbacks.LearningRateMonitor()],
    logger=[loggers.CSVLogger(".", flush_logs_every_n_steps=1), loggers.MLFlowLogger()],
).fit(Model(), data, data)
"""
TRAINER = """\
import torch, transformers

class Model(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.weight = torch.nn.Parameter(torch.ones(1))

    def forward(self, x, labels):
        return {"loss": (self.weight * x).mean()}

data = [{"x": torch.ones(1), "labels": 0}] * 16
arguments = transformers.TrainingArguments(
    "out", num_train_epochs=2, logging_steps=1, eval_strategy="epoch", learning_rate=0.125,
    report_to=["wandb"],
)
transformers.Trainer(Model(), arguments, train_dataset=data, eval_dataset=data).train()
"""


@pytest.fixture
def start(submit, training_python):
    def start(script, **env):
        command = f"{training_python} train.py"
        return submit(command, {"train.py": script}, env=OFFLINE | env).runs.get()

    return start


def losses(run):
    """Every curve of a loss that the run shows, whatever its source and spelling."""
    return sorted(points for (_, tag), points in curves(run).items() if "loss" in tag)


def test_wandb_and_mlflows_database_are_read_while_they_are_written(start, drive):
    run = start(TRACKERS)
    so_far = {
        ("wandb", "val.loss"): [(1, 0.91), (2, 0.72)],
        ("mlflow.db", "margin"): [(10, -1.5), (20, -2.5)],
    }

    def has_both_curves():
        run.attempts.update(scan_at=run.experiment.created_at)
        run.refresh_from_db()
        return run.finished or curves(run) == so_far

    drive(has_both_curves)
    assert run.state == "running", run.message
    Path(run.attempts.get().directory, "go-on").touch()
    drive()
    run.refresh_from_db()
    assert (run.state, run.objective, run.warnings) == ("succeeded", 0.63, []), run.message
    assert curves(run) == {
        ("wandb", "val.loss"): [(1, 0.91), (2, 0.72), (3, 0.63)],
        ("mlflow.db", "margin"): [(10, -1.5), (20, -2.5), (30, 1e-5)],
    }
    assert recorded_settings.of_run(run) == {"depth": 12, "optimizer.lr": 0.01}


def test_lightnings_csv_mlflow_store_and_bar_show_each_loss_once(start, drive):
    run = start(LIGHTNING, MLFLOW_ALLOW_FILE_STORE="true")
    drive()
    run.refresh_from_db()
    assert (run.state, run.objective, run.warnings) == ("succeeded", 3 / 64, []), run.message
    assert losses(run) == [
        [(step, 1 / 2**step) for step in range(6)],
        [(1, 3 / 4), (3, 3 / 16), (5, 3 / 64)],
    ], curves(run)
    assert recorded_settings.of_run(run) == {"width": 3}


def test_trainers_wandb_state_file_and_output_show_each_loss_once(start, drive):
    run = start(TRAINER)
    drive()
    run.refresh_from_db()
    assert (run.state, run.objective, run.warnings) == ("succeeded", 0.6875, []), run.message
    assert losses(run) == [
        [(1, 1), (2, 0.875), (3, 0.78125), (4, 0.71875)],
        [(2, 0.78125), (4, 0.6875)],
        [(4, 0.8438)],  # train_loss, which it prints at the end: the mean over all steps
    ], curves(run)
    assert recorded_settings.of_run(run)["learning_rate"] == 0.125
