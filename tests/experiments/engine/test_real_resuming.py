"""Scripts for real Lightning and Transformers that know nothing of qboard, and yet resume."""

import pytest

from experiments.queries import evidence
from experiments.services import continuing
from tests.experiments.engine.live_runs import curves
from tests.services.training import OFFLINE

pytestmark = [pytest.mark.service, pytest.mark.slow]

LIGHTNING = """\
import os, lightning, torch
from lightning.pytorch import callbacks, loggers

class Model(lightning.LightningModule):
    def __init__(self):
        super().__init__()
        self.layer = torch.nn.Linear(1, 1)

    def on_train_epoch_start(self):
        if self.current_epoch == 7 and not os.path.exists("interrupted"):
            os.mkdir("interrupted")
            for logger in self.loggers:
                logger.finalize("interrupted")
            os._exit(75)

    def training_step(self, batch, index):
        self.log("train_loss", 1 / 2**self.global_step)
        return self.layer(batch).sum()

    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), 0.1)

lightning.Trainer(
    max_epochs=10,
    log_every_n_steps=1,
    callbacks=[callbacks.ModelCheckpoint("saved", save_last=True)],
    logger=[loggers.TensorBoardLogger(".", version="fixed"), loggers.CSVLogger("csv")],
).fit(Model(), torch.utils.data.DataLoader(torch.zeros(1, 1)), ckpt_path="last")
"""
TRAINER = """\
import argparse, os, torch, transformers
from transformers.trainer_utils import get_last_checkpoint

parser = argparse.ArgumentParser()
parser.add_argument("--epochs", type=int)
last = get_last_checkpoint("out") if os.path.isdir("out") else None

class Interrupt(transformers.TrainerCallback):
    def on_save(self, args, state, control, **_):
        if state.global_step == 4 and not last:
            os._exit(75)

config = transformers.GPT2Config(vocab_size=8, n_positions=4, n_embd=4, n_layer=1, n_head=1)
data = [{"input_ids": [1, 2, 3], "labels": [1, 2, 3]}] * 16
arguments = transformers.TrainingArguments(
    "out", num_train_epochs=parser.parse_args().epochs, logging_steps=1, save_strategy="epoch",
    save_total_limit=1, report_to=["tensorboard", "wandb"],
)
model = transformers.GPT2LMHeadModel(config)
trainer = transformers.Trainer(model, arguments, train_dataset=data, callbacks=[Interrupt])
trainer.train(resume_from_checkpoint=last)
"""


@pytest.fixture
def train(submit, drive, training_python):
    def train(script, **params):
        experiment = submit(
            f"{training_python} train.py {{{{args}}}}",
            {"train.py": script},
            params=params,
            env=OFFLINE,
            continuation=True,
            resources={"walltime": "10m"},
        )
        drive()
        run = experiment.runs.get()
        assert [it.outcome for it in run.attempts.all()] == ["continuation", ""], run.message
        return run

    return train


def shown(run, *tags):
    run.refresh_from_db()
    assert (run.state, run.warnings, evidence.findings(run)) == ("succeeded", [], []), run.message
    return sorted(point for (_, tag), its in curves(run).items() if tag in tags for point in its)


def test_lightning_resumes_at_epoch_7(train):
    run = train(LIGHTNING)
    assert shown(run, "train_loss") == [(step, 1 / 2**step) for step in range(10)], curves(run)


def test_a_trainer_resumes_and_is_then_trained_further(train, drive, owner):
    run = train(TRAINER, epochs=3)
    first = shown(run, "loss", "train/loss")
    assert [step for step, _ in first] == list(range(1, 7)), curves(run)
    further = continuing.continue_run(run, owner, {"params.epochs": 4}).runs.get()
    drive()
    both = shown(further, "loss", "train/loss")
    assert (both[:6], [step for step, _ in both[6:]]) == (first, [7, 8]), curves(further)
