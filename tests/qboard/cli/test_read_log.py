import json
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest
from click.testing import CliRunner

from qboard.cli.read_log import command

READERS = Path(__file__).parents[2] / "experiments/readers"
TRACKERS = READERS / "trackers/recorded"
LOG = "[1,3]<stdout>:step 1 loss=0.5\r\nstep 2 loss=-inf\r\nE 7\r\nresult: nan"


@pytest.fixture
def read_log(tmp_path):
    def read_log(text, *options, encoding="utf-8"):
        (tmp_path / "log").write_bytes(text.encode(encoding))
        return CliRunner().invoke(command, [str(tmp_path / "log"), *options])

    return read_log


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_json_has_every_point_and_the_objective(read_log, encoding):
    result = read_log(LOG, "--json", "--pattern", r"E (?P<energy>\d)", encoding=encoding)
    assert json.loads(result.stdout) == {
        "points": [
            {"step": 1, "tag": "loss", "value": 0.5, "rank": 3, "node": None},
            {"step": 2, "tag": "loss", "value": "-inf", "rank": None, "node": None},
            {"step": 1, "tag": "energy", "value": 7, "rank": None, "node": None},
        ],
        "objective": "nan",
    }


def test_a_bar_that_is_not_ascii_is_read_from_utf_16(read_log):
    result = read_log("Epoch 3/3\n9/9 \u2501\u2501 1s - loss: 0.5\n", "--json", encoding="utf-16")
    assert [(it["step"], it["value"]) for it in json.loads(result.stdout)["points"]] == [(3, 0.5)]


def test_an_empty_log_has_no_points(read_log):
    assert json.loads(read_log("", "--json").stdout) == {"points": [], "objective": None}
    assert "No points found" in read_log("").stdout


def test_the_table_sums_up_a_log_of_several_blocks_and_warnings_go_apart(read_log):
    result = read_log("step 1 loss=0.5\n" + "x" * 2**21 + "\nstep 9 loss=0.25\nresult: 2\n")
    assert result.stdout.splitlines() == [
        "tag   rank  points  steps   last value",
        "loss  -     2       1 to 9  0.25",
        "result: 2.0",
    ]
    assert result.stderr.startswith("Warning: Line 2 ")


def test_a_bad_pattern_or_file_is_bad_input(read_log, tmp_path):
    result = read_log(LOG, "--pattern", "(")
    assert (result.exit_code, "not a regular expression" in result.stderr) == (2, True)
    assert CliRunner().invoke(command, [str(tmp_path / "absent")]).exit_code == 2


def points_of(path, *options, **arguments):
    result = CliRunner().invoke(command, [str(path), "--json", *options], **arguments)
    assert result.exit_code == 0, result.output
    return json.loads(result.stdout)["points"]


@pytest.fixture
def run_folder(tmp_path):
    """Each file of it, by the source that it is listed under."""
    copies = {
        "logs": ("logs/events.out.tfevents.1.n1", READERS / "recorded/pytorch.tfevents"),
        "wandb a1": ("wandb/offline-run-1-a1/run-a1.wandb", TRACKERS / "plain.wandb"),
        f"mlflow {'a' * 32}": (f"mlruns/0/{'a' * 32}/metrics/acc", TRACKERS / "mlflow/metrics/acc"),
        "v0/metrics.csv": ("v0/metrics.csv", TRACKERS / "lightning.csv"),
        "training.log": ("training.log", TRACKERS / "keras.csv"),
        "progress.jsonl": ("progress.jsonl", TRACKERS / "baselines.json"),
        "trainer_state.json": ("checkpoint-9/trainer_state.json", TRACKERS / "trainer_state.json"),
    }
    for name, original in copies.values():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(original, tmp_path / name)
    shutil.copytree(tmp_path / "checkpoint-9", tmp_path / "checkpoint-10")
    (tmp_path / "predictions.csv").write_text("id,label,score\n1,0,0.5\n2,1,0.75\n")
    with closing(sqlite3.connect(tmp_path / "mlflow.db")) as connection:
        connection.executescript((TRACKERS / "mlflow.sql").read_text())
    names = {source: name for source, (name, _) in copies.items()} | {"mlflow.db": "mlflow.db"}
    return {source: tmp_path / name for source, name in names.items()}


def test_a_folder_gives_the_points_of_each_metrics_file_once(run_folder, tmp_path):
    by_source = {}
    for point in points_of(tmp_path):
        by_source.setdefault(point.pop("source"), []).append(point)
    assert by_source == {source: points_of(path) for source, path in run_folder.items()}
    assert points_of(tmp_path / "predictions.csv") == []


def test_points_name_their_node(tmp_path):
    events = tmp_path / "Experiment_0000/runs/clinic-a/events.out.tfevents.1.n1"
    events.parent.mkdir(parents=True)
    shutil.copy(READERS / "recorded/pytorch.tfevents", events)
    assert {point["node"] for point in points_of(events) + points_of(tmp_path)} == {"clinic-a"}
    line = '{"node": "clinic-b", "energy": 2}\n'
    assert points_of("-", "--kind", "lines", input=line) == [
        {"step": 1, "tag": "energy", "value": 2, "rank": None, "node": "clinic-b"}
    ]


def test_printed_output_is_read_under_a_name_that_tables_have_too(tmp_path):
    (tmp_path / "log.txt").write_text('{"step": 1, "loss": 0.5}\nstep 2 loss 0.25\n')
    assert [point["value"] for point in points_of(tmp_path / "log.txt")] == [0.5, 0.25]


def test_a_file_that_is_no_database_is_bad_input(tmp_path):
    (tmp_path / "mlflow.db").write_text("text " * 100)
    result = CliRunner().invoke(command, [str(tmp_path / "mlflow.db"), "--json"])
    assert (result.exit_code, result.stdout, "not a database" in result.stderr) == (2, "", True)


@pytest.mark.usefixtures("run_folder")
def test_it_does_not_load_django(tmp_path):
    code = (
        "import sys; from qboard.cli.read_log import command;"
        "command([sys.argv[1]], standalone_mode=False); print('django' in sys.modules)"
    )
    lines = subprocess.check_output([sys.executable, "-c", code, tmp_path], text=True).splitlines()
    assert (lines[0].split()[0], lines[-1]) == ("source", "False")
