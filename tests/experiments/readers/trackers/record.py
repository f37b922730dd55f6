"""Makes the files in recorded/ with the real libraries, offline: `python record.py FOLDER`.

It needs wandb, mlflow, lightning, transformers with accelerate, stable-baselines3 and keras.
Names after FOLDER, such as `wandb`, choose which files are made.
"""

import os
import shutil
import sqlite3
import sys
import tempfile
from pathlib import Path

os.environ |= {
    "WANDB_MODE": "offline",
    "WANDB_ERROR_REPORTING": "false",
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_ALLOW_FILE_STORE": "true",
    "HF_HUB_OFFLINE": "1",
    "HF_HUB_DISABLE_TELEMETRY": "1",
}


def record_wandb(out):
    import wandb

    # These keep the machine's name and paths out of the file.
    private = {"host": "node", "x_disable_meta": True, "x_disable_stats": True, "console": "off"}
    settings = wandb.Settings(disable_git=True, x_save_requirements=False, **private)

    def start(**options):
        return wandb.init(project="test", settings=settings, **options)

    def keep(run, name):
        (path,) = Path(run.dir).parent.glob("*.wandb")
        run.finish()
        shutil.copy(path, out / name)

    config = {"lr": 0.01, "model": {"name": "mlp", "layers": [8, 4]}, "amp": True, "note": None}
    run = start(id="plain", config=config)
    run.config.update({"lr": 0.02}, allow_val_change=True)
    run.config["seed"] = 7
    for step in range(3):
        run.log({"loss": 1 / (step + 1), "val": {"acc": step / 4}, "phase": "a", "best": True})
    run.log({"loss": 0.125}, step=10)
    run.log({"count": -3, "weights": wandb.Histogram([1, 2, 3])}, step=10)
    run.log({"loss": float("nan"), "text": "x" * 40_000}, step=11)
    run.log({"loss": float("inf")}, step=12)
    run.summary["test_acc"] = 0.75
    keep(run, "plain.wandb")

    run = start(id="axes")
    run.define_metric("epoch")
    run.define_metric("val/*", step_metric="epoch")
    run.define_metric("train/loss", step_metric="batch")
    for epoch in range(2):
        for batch in (1, 2):
            run.log({"train/loss": 1 / (2 * epoch + batch), "batch": 100 * (2 * epoch + batch)})
        run.log({"epoch": epoch + 1})
        run.log({"val/acc": (epoch + 1) / 4, "lr": 0.5})
    keep(run, "axes.wandb")

    run = start(id="plain", resume="allow")
    for loss in (0.0625, 0.03125):
        run.log({"loss": loss})
    keep(run, "resumed.wandb")


def record_mlflow(out):
    import mlflow

    for uri in ("file:mlruns", "sqlite:///mlflow.db"):
        mlflow.set_tracking_uri(uri)
        with mlflow.start_run():
            mlflow.log_params({"lr": 0.01, "model/name": "mlp", "amp": True})
            for step, loss in ((0, 1.0), (10, 0.5), (20, float("nan")), (30, float("inf"))):
                mlflow.log_metric("train/loss", loss, step=step)
            for accuracy in (0.25, 0.75, 0.5):
                mlflow.log_metric("acc", accuracy)
    (run,) = Path("mlruns/0").glob("*/metrics")
    for part in ("metrics", "params"):
        shutil.copytree(run.parent / part, out / "mlflow" / part, dirs_exist_ok=True)
    with sqlite3.connect("mlflow.db") as database:
        database.execute("update runs set artifact_uri = '', user_id = ''")
        tables = ("runs", "metrics", "params")
        starts = tuple(
            f"{verb} {quote}{table}{quote} "
            for table in tables
            for verb in ("CREATE TABLE", "INSERT INTO")
            for quote in ("", '"')
        )
        statements = [it for it in database.iterdump() if it.startswith(starts)]
    (out / "mlflow.sql").write_text("\n".join(statements) + "\n")


def record_lightning(out):
    import lightning
    import torch

    class Model(lightning.LightningModule):
        def __init__(self):
            super().__init__()
            self.layer = torch.nn.Linear(1, 1)

        def training_step(self, batch, index):
            self.log("train_loss", 1 / 2**self.global_step)
            return self.layer(batch).sum()

        def validation_step(self, batch, index):
            self.log("val_acc", (self.current_epoch + 1) / 4)

        def configure_optimizers(self):
            return torch.optim.SGD(self.parameters(), 0.1)

    data = torch.utils.data.DataLoader(torch.zeros(2, 1))
    logger = lightning.pytorch.loggers.CSVLogger(".")
    lightning.Trainer(max_epochs=2, logger=logger, log_every_n_steps=1).fit(Model(), data, data)
    shutil.copy(Path(logger.log_dir) / "metrics.csv", out / "lightning.csv")


def record_transformers(out):
    import torch
    import transformers

    class Model(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.weight = torch.nn.Parameter(torch.ones(1))

        def forward(self, x, labels):
            return {"loss": (self.weight * x).mean()}

    data = [{"x": torch.ones(1), "labels": 0}] * 16
    arguments = transformers.TrainingArguments(
        "out", num_train_epochs=2, logging_steps=1, eval_strategy="epoch", learning_rate=0.125
    )
    trainer = transformers.Trainer(Model(), arguments, train_dataset=data, eval_dataset=data)
    trainer.train()
    trainer.save_state()
    shutil.copy("out/trainer_state.json", out)


def record_baselines(out):
    import stable_baselines3 as sb3
    from stable_baselines3.common.logger import configure

    model = sb3.PPO("MlpPolicy", "CartPole-v1", n_steps=64, n_epochs=1, seed=0)
    model.set_logger(configure("sb3", ["csv", "json"]))
    model.learn(192)
    shutil.copy("sb3/progress.csv", out / "baselines.csv")
    shutil.copy("sb3/progress.json", out / "baselines.json")


def record_keras(out):
    import keras
    import numpy as np

    model = keras.Sequential([keras.Input((1,)), keras.layers.Dense(1)])
    model.compile("sgd", "mse")
    x = np.ones((4, 1))
    logger = keras.callbacks.CSVLogger(out / "keras.csv")
    model.fit(x, x, epochs=4, validation_data=(x, x), validation_freq=2, callbacks=[logger])


if __name__ == "__main__":
    folder = Path(sys.argv[1]).resolve()
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        for name in sys.argv[2:] or [it[7:] for it in dir() if it.startswith("record_")]:
            globals()[f"record_{name}"](folder)
