import itertools
import json
import subprocess
import sys
import tarfile
import time

import pytest

from experiments.models import Experiment, Run, Upload
from qboard.cli import following
from qboard.client import Client
from tests.cast import turn


@pytest.fixture
def file(tmp_path, account):
    folder = tmp_path / "code"
    (folder / "src").mkdir(parents=True)
    for name, text in {"src/a.py": "", "big.bin": "", ".gitignore": "*.bin"}.items():
        (folder / name).write_text(text)
    path = folder / "a.yaml"
    path.write_text(f"name: a\ncluster: {account.cluster}\ncommand: ls\ncode: {{upload: .}}\n")
    return path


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
    monkeypatch.setattr(following, "PATIENCE", -1)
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


@pytest.mark.parametrize(
    ("name", "value", "said"),
    [
        ("QBOARD_TOKEN", "abc", "refused the token"),
        ("QBOARD_TOKEN", "é", "not an API token"),
        ("QBOARD_TOKEN", "", "Set QBOARD_TOKEN"),
        ("QBOARD_URL", "", "qboard serve"),
        ("QBOARD_URL", "localhost:1", "not a portal's address"),
        ("QBOARD_URL", "{url}/elsewhere", "Check QBOARD_URL"),
    ],
)
def test_a_wrong_setting_gives_one_line(web, file, monkeypatch, name, value, said):
    monkeypatch.setenv(name, value.format(url=web.url))
    result = web.qboard("submit", file)
    (line,) = result.stderr.splitlines()
    assert result.exit_code == 1
    assert said in line


def test_a_portal_that_is_down_gives_one_line(web, file):
    web.stop()
    result = web.qboard("submit", file)
    (line,) = result.stderr.splitlines()
    assert result.exit_code == 1
    assert f"{web.url} does not answer" in line


def test_the_home_token_goes_to_the_home_portal_alone(web, file, tmp_path, monkeypatch):
    (tmp_path / "token").write_text(f"{web.token}\n")
    (tmp_path / "url").write_text(f"{web.url}/other\n")
    monkeypatch.delenv("QBOARD_TOKEN")
    assert "Set QBOARD_TOKEN to an API token" in web.qboard("submit", file).stderr

    (tmp_path / "url").write_text(f"{web.url}/\n")
    assert web.qboard("submit", file).exit_code == 0
    for name in ("QBOARD_URL", "no_proxy", "NO_PROXY"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("http_proxy", "unusable://localhost")
    assert web.qboard("submit", file).exit_code == 0


def test_the_client_commands_do_not_load_django():
    code = "import sys, qboard.cli.submit, qboard.cli.logdir; print('django' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "False\n"


@pytest.mark.slow
def test_a_real_run_is_followed_to_its_objective(web, file):
    (file.parent / "train.sh").write_text("""echo '{"step": 1, "loss": 0.25}' >>$QBOARD_METRICS""")
    file.write_text(file.read_text().replace("ls", "bash train.sh"))
    cycles = itertools.repeat(lambda: (turn(), time.sleep(0.1)), 1200)
    result = web.qboard("submit", file, "--wait", meanwhile=cycles)
    assert result.exit_code == 0
    assert "objective 0.25" in result.stdout
    with Client.from_environment() as client:
        (run,) = client.runs(Experiment.objects.get().pk)
        assert client.metrics(run["id"])[0]["values"] == [0.25]
