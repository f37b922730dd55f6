"""ls, status, best, export, cancel and open."""

import csv
import io
import re
import webbrowser

import pytest

from experiments.models import Run
from experiments.models.states import RunState
from qboard import connection
from qboard.cli.session import RUN_STATES
from tests.factories.experiments import add_experiment, add_points


def labels(runs):
    return [run["label"][:4] for run in runs]


def test_ls_pages_filters_and_sorts(web, sweep, monkeypatch):
    monkeypatch.setattr(connection, "PAGE_SIZE", 2)
    assert labels(web.json("ls", sweep.pk)) == ["slow", "[red", "wild"]
    assert labels(web.json("ls", sweep.pk, "-q", "lr<1", "--sort", "objective")) == ["[red", "slow"]
    assert labels(web.json("ls", sweep.pk, "--state", "failed")) == ["wild"]
    assert web.qboard("ls", sweep.pk, "--sort", "nonsense").exit_code == 2
    assert web.qboard("ls", sweep.pk, "--tag", "a").exit_code == 2

    add_experiment(sweep.account, sweep.project, name="newer")
    result = web.qboard("ls", "-n", 1)
    assert [line.split()[1] for line in result.stdout.splitlines()] == ["NAME", "newer"]
    assert "There are more" in result.stderr
    assert [it["name"] for it in web.json("ls", "-q", "mnist")] == ["mnist"]
    assert web.json("ls", "--archived") == []
    assert RunState.values == RUN_STATES


def test_every_listing_shows_others_text_as_text(web, sweep):
    _, fast, wild = sweep.runs.all()
    expected = {
        ("ls", sweep.pk): r"\[red\]fast +succeeded +0.25 +lr=0.1 net=\[4\]",
        ("ls",): r"mnist .* 0.25 +local +owner .* 2 succeeded, 1 failed",
        ("status",): r"local +\d+ +\d+ +[a-z]",
        ("status", sweep.pk): r"Why .*Diverged.",
        ("status", "--run", wild.pk): r"Objective +nan",
        ("best", sweep.pk): rf"Run +{fast.pk} \(\[red\]fast\)",
        ("export", sweep.pk): r"^id,label,state",
    }
    for arguments, pattern in expected.items():
        result = web.qboard(*arguments)
        assert result.exit_code == 0
        assert re.search(pattern, result.stdout), result.stdout
        assert not re.search("[\x1b\x9b]", result.output + web.qboard(*arguments, "--json").output)
    assert web.json("best", sweep.pk)["params"] == fast.params


def test_an_unknown_id_gives_one_line(web):
    for command in ("ls", "status", "logs", "cancel", "best", "export", "download", "open"):
        result = web.qboard(command, 99)
        assert (result.exit_code, result.stdout) == (1, "")
        assert re.fullmatch(r"There is no (run|experiment) 99 that you may see.\n", result.stderr)


def test_best_fails_while_no_run_has_an_objective(web, run):
    result = web.qboard("best", run.experiment_id, "--json")
    assert (result.exit_code, result.stdout) == (1, "")


def test_export_writes_runs_and_points(web, sweep, tmp_path):
    slow, fast, _ = sweep.runs.all()
    add_points(slow, [1.5, float("nan")])
    add_points(slow, [7], tag="accuracy")
    out = tmp_path / "runs.csv"
    assert web.qboard("export", sweep.pk, "--state", "succeeded", "-o", out).exit_code == 0
    rows = csv.DictReader(io.StringIO(out.read_text("utf-8-sig")))
    assert [row["label"] for row in rows] == [fast.label, "slow"]
    points = web.qboard("export", sweep.pk, "--metric", "loss").stdout
    assert [row["value"] for row in csv.DictReader(io.StringIO(points))] == ["1.5", "nan"]
    assert labels(web.json("export", sweep.pk)) == ["[red", "slow", "wild"]
    found = {it["tag"]: it["values"] for it in web.json("export", sweep.pk, "--points")}
    assert found == {"loss": [1.5, "nan"], "accuracy": [7]}

    before = out.read_bytes()
    assert web.qboard("export", sweep.pk, "--points", "-q", "lr<", "-o", out).exit_code == 2
    assert (out.read_bytes(), list(tmp_path.glob(".qboard-*"))) == (before, [])
    result = web.qboard("export", sweep.pk, "-o", tmp_path / "no/such.csv")
    assert result.stderr == f"Cannot write {tmp_path}/no/such.csv: No such file or directory.\n"


def test_cancel_takes_a_run_or_the_whole(web, submit):
    experiment = submit("echo {{x}}", plan=[{"x": 1}, {"x": 2}])
    first = experiment.runs.first()
    assert web.json("cancel", "--run", first.pk)["state"] == "cancelled"
    assert list(Run.objects.values_list("state", flat=True)) == ["cancelled", "waiting"]
    assert web.json("cancel", experiment.pk)["state"] == "cancelled"
    assert "has already ended" in web.qboard("cancel", experiment.pk).stdout


@pytest.mark.parametrize("display", ["", ":0"])
def test_open_prints_the_address_and_starts_a_browser_if_it_can(web, run, monkeypatch, display):
    opened = []
    monkeypatch.setattr(webbrowser, "open", opened.append)
    for name in ("BROWSER", "DISPLAY", "WAYLAND_DISPLAY"):
        monkeypatch.setenv(name, display)
    url = web.url + run.experiment.get_absolute_url()
    assert web.qboard("open", run.experiment_id).stdout == f"{url}\n"
    board = web.json("open", "--run", run.pk, "--tensorboard")
    assert board == {"url": f"{web.url}{run.get_absolute_url()}tensorboard/"}
    assert opened == [url] * bool(display)
