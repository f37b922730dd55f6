import ast
import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from experiments.planning import planned_runs
from experiments.spec import command_for, load, parse

ROOT = Path(__file__).parents[3]
RUNNER = ROOT / "experiments/remote/candle_runner.py"
MODEL = """
import argparse, json, types

def initialize_parameters(default_model="default.txt"):
    argparse.ArgumentParser().parse_args()
    return {"epochs": 1, "kept": "yes", "read": default_model}

def run(params):
    with open("seen.json", "w") as file:
        json.dump(params, file)
    return %s
"""
HISTORY = 'types.SimpleNamespace(history={"loss": [3, 2, 1], "val_loss": [0.5, 3.25e-05, 0.25]})'


@pytest.fixture
def execute(tmp_path):
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/candle_runner.py").symlink_to(RUNNER)

    def execute(spec, params, rank=0):
        (tmp_path / "params.json").write_text(json.dumps(params))
        environment = {
            "PATH": f"{Path(sys.executable).parent}:{os.defpath}",
            "PYTHONDONTWRITEBYTECODE": "1",
            "OMP_NUM_THREADS": "1",
            "QBOARD_EXPERIMENT_DIR": str(tmp_path),
            "QBOARD_EXPERIMENT_ID": "7",
            "QBOARD_RUN_LABEL": "first",
            "QBOARD_CHECKPOINT_DIR": str(tmp_path / "checkpoints"),
            "QBOARD_RANK": str(rank),
            "QBOARD_PARAMS": str(tmp_path / "params.json"),
            "QBOARD_METRICS": str(tmp_path / "metrics"),
        }
        command = ["bash", "-euc", command_for(spec, params)]
        return subprocess.run(
            command, cwd=tmp_path, env=environment, capture_output=True, text=True
        )

    return execute


@pytest.fixture
def model(tmp_path, execute):
    def run(returns=HISTORY, params=None, rank=0, script="nt3_baseline_keras2", **keys):
        (tmp_path / "my model").mkdir()
        (tmp_path / "my model/nt3_baseline_keras2.py").write_text(MODEL % returns)
        candle = {"dir": "my model", "script": script}
        spec = parse({"name": "a", "cluster": "b", "candle": candle, **keys})
        return execute(spec, params or {}, rank)

    return run


def test_the_model_gets_its_defaults_then_the_run_then_the_injected_keys(model, tmp_path):
    lists = {"conv": "200 15", "drop": "0.5 1", "dense": "1000", "cell_features": "rna"}
    model(params={"epochs": 3, "save": "x", "title": "1 of 2", "config_file": "c.txt", **lists})
    assert json.loads((tmp_path / "seen.json").read_text()) == {
        "epochs": 3,
        "kept": "yes",
        "title": "1 of 2",
        "config_file": "c.txt",
        "read": "c.txt",
        "conv": [200, 15],
        "drop": [0.5, 1.0],
        "dense": [1000],
        "cell_features": ["rna"],
        "id": "first",
        "run_id": "first",
        "experiment_id": "7",
        "model_name": "nt3",
        "instance_directory": str(tmp_path),
        "save": str(tmp_path / "output"),
        "framework": "keras",
        "timeout": -1,
    }
    assert "conv = [200, 15]\n" in (tmp_path / "parameters.txt").read_text()


def test_the_history_becomes_metrics_and_files(model, tmp_path):
    model()
    lines = [json.loads(line) for line in (tmp_path / "metrics").read_text().splitlines()]
    assert lines[1:] == [
        {"step": 2, "loss": 2, "val_loss": 3.25e-05},
        {"step": 3, "loss": 1, "val_loss": 0.25},
    ]
    assert json.loads((tmp_path / "history.txt").read_text())["loss"] == [3, 2, 1]


@pytest.mark.parametrize(
    ("returns", "objective", "result"),
    [
        (HISTORY, {}, "0.25"),
        (HISTORY, {"pick": "best"}, "3.25e-05"),
        (HISTORY, {"metric": "loss", "pick": "best", "goal": "max"}, "3.0"),
        ('{"loss": [1, float("nan")], "note": "text"}', {}, "nan"),
        ('{"val_loss": 0.5}, {"test_loss": 9}', {}, "0.5"),
    ],
)
def test_the_objective_is_printed_and_saved(model, tmp_path, returns, objective, result):
    assert model(returns, objective=objective).stdout.endswith(f"\nresult: {result}\n")
    assert (tmp_path / "result.txt").read_text() == f"{result}\n"


def test_a_model_that_returns_nothing_keeps_its_own_result_line(model, tmp_path):
    done = model('print("IMPROVE_RESULT 0.5")')
    assert (done.returncode, done.stdout) == (0, "IMPROVE_RESULT 0.5\n")


def test_other_ranks_write_only_their_metrics(model, tmp_path):
    assert model(rank=1).stdout == ""
    assert (tmp_path / "metrics").read_text()
    assert not list(tmp_path.glob("*.txt"))


@pytest.mark.parametrize(
    ("settings", "message"),
    [({"returns": "1 / 0"}, "ZeroDivisionError"), ({"script": "absent"}, "there is no absent.py")],
)
def test_a_failure_shows_its_cause(model, settings, message):
    done = model(**settings)
    assert done.returncode == 1
    assert message in done.stderr


def test_the_runner_is_python_3_5():
    tree = ast.parse(RUNNER.read_text(), feature_version=(3, 5))
    assert not any(isinstance(node, ast.JoinedStr) for node in ast.walk(tree))


@pytest.mark.parametrize("example", ["plan.yaml", "search.yaml"])
def test_the_example_model_learns(execute, tmp_path, example):
    (tmp_path / "spiral.py").symlink_to(ROOT / "examples/candle/spiral.py")
    spec = parse(load(ROOT / "examples/candle" / example))
    assert execute(spec, planned_runs(spec)[2].params).returncode == 0
    losses = json.loads((tmp_path / "history.txt").read_text())["val_loss"]
    assert float((tmp_path / "result.txt").read_text()) == losses[-1] < losses[0]


SHARING_MODEL = """
import os
AT_IMPORT = os.environ["CANDLE_OUTPUT_DIR"]

def initialize_parameters():
    return {"output_dir": os.path.join(AT_IMPORT, "nt3"), "ckpt_directory": "/shared/by/all"}

def run(params):
    print("run", params["output_dir"], params["ckpt_directory"], params.get("data"))
    return {"val_loss": 0.5}
"""
HOOKS = """
import os, sys
from runner_utils import ModelResult

def pre_run(params):
    print("pre", params["run_id"], "m" in sys.modules)
    params["data"] = "staged"
    return ModelResult[params["answer"]]

def post_run(params, output):
    print("post", output, open(os.path.join(params["instance_directory"], "result.txt")).read())
"""


@pytest.fixture
def hooked(tmp_path, execute):
    (tmp_path / "m.py").write_text(SHARING_MODEL)
    (tmp_path / "hooks.py").write_text(HOOKS)
    spec = parse({"name": "a", "cluster": "b", "candle": {"script": "m"}})
    return lambda **params: execute(spec, {"pre_module": "hooks", "post_module": "hooks"} | params)


def test_the_hooks_surround_a_model_that_has_its_own_directories(hooked, tmp_path):
    own = tmp_path / "checkpoints"
    assert list(filter(None, hooked(answer="SUCCESS").stdout.splitlines())) == [
        "pre first False",
        f"run {own}/nt3 {own}/ckpt_directory staged",
        "result: 0.5",
        "post {} 0.5",
    ]


@pytest.mark.parametrize(
    ("params", "code", "said"),
    [
        ({"answer": "SKIP"}, 0, "returned SKIP"),
        ({"answer": "ERROR"}, 1, "pre_run() of hooks returned ERROR"),
        ({"pre_module": "absent"}, 1, "pre_module: there is no module absent"),
    ],
)
def test_a_pre_module_can_keep_the_model_from_running(hooked, tmp_path, params, code, said):
    done = hooked(**params)
    assert (done.returncode, said in done.stdout + done.stderr) == (code, True)
    assert not (tmp_path / "result.txt").exists()
