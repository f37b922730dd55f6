import contextlib
import itertools
import json
import os
import pty
import subprocess
import tarfile
import time

import pytest

from experiments.models import Experiment, Run, Upload
from qboard import Client, polling
from tests.cast import turn
from tests.experiments.engine.test_code import git
from tests.factories.experiments import add_run
from tests.services.portal import QBOARD


def moving(state, message="", experiment=None):
    def move():
        Run.objects.update(state=state, message=message)
        if experiment:
            Experiment.objects.update(state=experiment)

    return move


def test_the_file_and_its_code_are_sent(web, file):
    result = web.qboard("submit", file, "--json")
    experiment = Experiment.objects.get()
    assert (result.exit_code, json.loads(result.stdout)["id"]) == (0, experiment.pk)
    with tarfile.open(experiment.upload.archive.path) as code:
        assert set(code.getnames()) == {".gitignore", "a.yaml", "src", "src/a.py"}


def test_a_file_that_git_tracks_is_sent_and_the_ignored_are_named(web, file):
    (file.parent / "small.bin").touch()
    git(file.parent, "init", "-b", "main")
    git(file.parent, "add", "-f", "small.bin")
    said = web.qboard("submit", file).stderr
    assert (said.count("Left out"), said.count(": big.bin.")) == (1, 1)
    with tarfile.open(Upload.objects.get().archive.path) as code:
        assert "small.bin" in code.getnames()


def test_wait_says_why_runs_wait_and_rides_out_a_restart(web, file):
    steps = [
        moving("queued", "Not enough nodes are free."),
        web.stop,
        moving("succeeded", experiment="succeeded"),
        web.start,
    ]
    result = web.qboard("submit", file, "--wait", "--json", meanwhile=steps)
    assert (result.exit_code, json.loads(result.stdout)["state"]) == (0, "succeeded")
    assert result.stderr.count("Queued: Not enough nodes are free.") == 1
    assert result.stderr.count("does not answer") == 1


def test_wait_gives_up_on_a_portal_that_stays_away(web, file, monkeypatch):
    monkeypatch.setattr(polling, "PATIENCE", -1)
    result = web.qboard("submit", file, "--wait", meanwhile=[web.stop, lambda: None])
    assert result.exit_code == 1
    assert "The experiment goes on" in result.stderr


def test_a_failed_experiment_exits_1_with_the_cause_as_plain_text(web, file):
    failure = moving("failed", "\x1b]0;title\x07Exit code 3.", experiment="failed")
    result = web.qboard("submit", file, "--wait", "--json", meanwhile=[failure])
    assert (result.exit_code, json.loads(result.stdout)["state"]) == (1, "failed")
    assert "Exit code 3." in result.stderr
    assert "\x07" not in result.stderr


def test_a_wrong_file_exits_2_before_anything_is_sent(web, file):
    file.write_text(file.read_text() + "resources: {nodes: 0}")
    result = web.qboard("submit", file)
    assert (result.exit_code, result.stdout, Upload.objects.count()) == (2, "", 0)
    assert "resources.nodes" in result.stderr


def test_a_file_that_the_portal_refuses_exits_2(web, file):
    file.write_text("{name: a, cluster: nowhere, command: ls}")
    result = web.qboard("submit", file)
    assert result.exit_code == 2
    assert "cluster: There is no cluster nowhere" in result.stderr


def test_set_changes_values_as_the_file_would_read_them(web, file):
    (file.parent / "plan.csv").write_text("x\n1\n2\n")
    file.write_text(file.read_text() + "max-concurrent: 1\nparams: {net.depth: 1}")
    changes = {
        "name": "1.10",
        "command": "echo {{args}} a: b #c",
        "max_concurrent": "2",
        "plan": "plan.csv",
        "params.net.depth": "3",
        "params.lr": "1e-3",
        "params.sizes": "[1, 2]",
        "params.code": "'007'",
        "resources.walltime": "00:10:00",
    }
    web.json("submit", file, *(f"--set={key}={value}" for key, value in changes.items()))
    spec = Experiment.objects.get().spec
    assert (spec.name, spec.command) == (changes["name"], changes["command"])
    assert (spec.max_concurrent, spec.resources.walltime) == (2, 600)
    params = {"net.depth": 3, "lr": 0.001, "sizes": [1, 2], "code": "007"}
    assert [run.params for run in Run.objects.all()] == [params | {"x": x} for x in (1, 2)]


def test_a_wrong_set_exits_2_and_names_the_cause(web, file):
    causes = {
        "lr": "KEY=VALUE",
        "params..lr=1": "not a key",
        "name.first=a": "name is not a mapping",
        "params.a=[1": "not a YAML list",
        "resources.node=2": "Did you mean nodes?",
    }
    for change, cause in causes.items():
        result = web.qboard("submit", file, "--set", change)
        assert (result.exit_code, cause in result.stderr) == (2, True), result.stderr
    assert not Upload.objects.exists()


def test_a_dry_run_shows_the_script_and_the_cost_and_stores_nothing(web, file):
    arguments = ["submit", file, "--dry-run", "--set", "resources.walltime=90m"]
    result = web.qboard(*arguments)
    assert result.stdout.startswith("#!")
    assert "1 run, at most 1.50 node-hours" in result.stderr
    assert web.json(*arguments)["node_hours"] == 1.5
    assert not Upload.objects.exists()
    assert not Experiment.objects.exists()


def test_ctrl_c_leaves_the_experiment_running(web, file):
    def interrupt():
        raise KeyboardInterrupt

    result = web.qboard("submit", file, "--wait", meanwhile=[interrupt])
    assert (result.exit_code, Experiment.objects.get().finished) == (130, False)
    assert "The experiment goes on" in result.stderr


@pytest.mark.slow
def test_a_terminal_gets_a_bar_that_counts_a_search_s_budget(web, run):
    Experiment.objects.update(budget=5)
    Run.objects.update(state="failed", message="[/bold] :smile: \x1b]0;title\x07")
    add_run(run.experiment)
    screen, terminal = pty.openpty()
    command = [QBOARD, "status", str(run.experiment_id), "--wait", "--json"]
    variables = os.environ | {"TERM": "xterm", "COLUMNS": "200"}
    with subprocess.Popen(command, env=variables, stdout=subprocess.PIPE, stderr=terminal) as child:
        os.close(terminal)
        seen = b""
        while b"1/5" not in seen:
            seen += os.read(screen, 4096)
        Experiment.objects.update(state="cancelled")
        with contextlib.suppress(OSError):
            while os.read(screen, 4096):
                pass
        assert json.load(child.stdout)["state"] == "cancelled"
    os.close(screen)
    assert child.returncode == 1
    assert b"[/bold] :smile:" in seen
    assert b"title" not in seen


@pytest.mark.slow
def test_a_real_run_is_followed_to_its_objective(web, file):
    (file.parent / "train.sh").write_text("""echo '{"step": 1, "loss": 0.25}' >>$QBOARD_METRICS""")
    file.write_text(file.read_text().replace("ls", "bash train.sh"))
    cycles = itertools.repeat(lambda: (turn(), time.sleep(0.1)), 1200)
    result = web.qboard("submit", file, "--wait", meanwhile=cycles)
    assert result.exit_code == 0
    assert "objective 0.25" in result.stdout
    with Client() as client:
        (run,) = client.runs(Experiment.objects.get().pk)
        assert client.metrics(run["id"])[0].values.tolist() == [0.25]
