import ast
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

from experiments.readers.trackers import mlflow
from experiments.remote import mlflow_export
from tests.experiments.readers.polling import NOW, poll

RECORDED = Path(__file__).parent / "recorded"
LOSS = [(0, 1), (10, 0.5), (20, "nan"), (30, "inf")]
ACCURACY = [(0, 0.25), (1, 0.75), (2, 0.5)]
SETTINGS = {"lr": 0.01, "model/name": "mlp", "amp": True}


@pytest.fixture
def database(tmp_path):
    path = tmp_path / "a b?#%.db"
    with closing(sqlite3.connect(path)) as connection:
        connection.executescript((RECORDED / "mlflow.sql").read_text())
    return path


def export(*arguments):
    command = [sys.executable, "-S", mlflow_export.__file__, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, check=False)


def curves(data):
    return {
        tag: rows for (tag, _), rows in poll(mlflow.read_export, data, every=7).curves().items()
    }


@pytest.mark.parametrize(("name", "points"), [("train/loss", LOSS), ("acc", ACCURACY)])
def test_a_metrics_file_is_read(name, points):
    data = (RECORDED / "mlflow/metrics" / name).read_bytes()
    assert poll(mlflow.read_metric, data, every=1, name=name).curves() == {name: points}


def test_a_cut_line_gives_no_point():
    text = "1700000001000 0.5 1 train abc123\n1700000002000 0.25 2"
    ((step, time, value),) = poll(mlflow.read_metric, text, name="loss").points["loss", None, None]
    assert (step, time, value) == (1, 1700000001, "0.5")


def test_a_step_that_is_logged_twice_leaves_later_steps_true():
    text = "".join(f"1 0.5 {step}\n" for step in (0, 0, 10, 10, 20))
    found = poll(mlflow.read_metric, text, name="loss").curves()["loss"]
    assert [step for step, _ in found] == [0, 1, 10, 10, 20]


def test_parameters_are_settings():
    for name, value in SETTINGS.items():
        data = (RECORDED / "mlflow/params" / name).read_bytes()
        assert mlflow.read_param(data, {}, now=NOW, final=False, name=name).settings == {
            name: value
        }
    assert mlflow.read_param(b"1.10", {}, now=NOW, final=True, name="v").settings == {"v": "1.10"}


def test_a_path_says_what_its_file_holds():
    run = "0a" * 16
    assert mlflow.store_file(f"mlruns/0/{run}/metrics/val/loss") == (run, "metrics", "val/loss")
    assert mlflow.store_file(f"store/71/{run}/params/lr") == (run, "params", "lr")
    for other in (f"0/models/m-{run}/metrics/a", f"0/{run}/tags/a", f".trash/1/{run}/metrics/a"):
        assert mlflow.store_file(f"mlruns/{other}") is None


def test_the_database_gives_what_the_file_store_does_and_is_not_changed(database):
    before = database.read_bytes()
    data = export(database).stdout
    assert curves(data) == {"train/loss": LOSS, "acc": ACCURACY}
    assert mlflow.read_export(data, {}, now=NOW, final=False).settings == SETTINGS
    assert (database.read_bytes(), list(database.parent.iterdir())) == (before, [database])


def test_only_new_rows_are_printed(database, tmp_path):
    first = export(database).stdout
    cursor = poll(mlflow.read_export, first).state["cursor"]
    assert export(database, "--after", *cursor).stdout == b""
    with closing(sqlite3.connect(database)) as connection, connection:
        connection.execute("INSERT INTO metrics SELECT 'f1', 0.5, 9, run_uuid, 3, 0 FROM runs")
    assert curves(export(database, "--after", *cursor).stdout) == {"f1": [(3, 0.5)]}
    (output := tmp_path / "output").write_bytes(first[:-20])
    appended = first[:-20] + export(database, "--after-file", output).stdout
    assert curves(appended) == {"train/loss": LOSS, "acc": ACCURACY, "f1": [(3, 0.5)]}
    assert curves(first + first) == curves(first)


def test_runs_from_before_the_job_are_left_out(database):
    done = export(database, "--since", 4e9)
    assert (done.returncode, done.stdout) == (0, b"")


def test_a_missing_database_is_named_and_not_made(tmp_path):
    done = export(tmp_path / "mlflow.db")
    assert (done.returncode, b"mlflow.db" in done.stderr) == (1, True)
    assert not list(tmp_path.iterdir())


def test_the_exporter_is_python_3_5():
    assert ast.parse(Path(mlflow_export.__file__).read_text(), feature_version=(3, 5)).body
