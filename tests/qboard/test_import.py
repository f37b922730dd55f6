"""`qboard import`, from the command to the runs, for folders here and on a cluster."""

import io
import os
import shutil
import sqlite3
import subprocess
import tarfile
from contextlib import closing
from datetime import UTC, datetime
from itertools import repeat
from pathlib import Path

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile

import qboard
from clusters.models import Request
from clusters.worker import requests
from experiments.models import Experiment, Run, Series
from experiments.models.notice import Notice
from experiments.notifications import triggers
from experiments.services import actions, deletion, retention
from experiments.services.importing import archive, cluster
from tests.cast import turn
from tests.clusters.pages import client_of
from tests.experiments.engine.live_runs import curves, event_file
from tests.experiments.engine.test_real_trackers import LIGHTNING, TRACKERS, losses
from tests.services.training import OFFLINE

THEN = 1_700_000_600
KEY = "0f3a9c51e7b24d68a1c0957be3d2f4861b7c9e05"
CRASH = 'Traceback (most recent call last):\n  File "t.py", line 1\nRuntimeError: bad shape\n'


def write(folder, files, at=THEN):
    for name, content in files.items():
        path = folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        os.utime(path, (at, at))
    return folder


def contents(folder):
    return {it: it.is_file() and it.read_bytes() for it in folder.rglob("*")}


def log(*values, first=1):
    return "".join(f"epoch {at} val_loss={it}\n" for at, it in enumerate(values, first))


SWEEP = {
    "0/.hydra/config.yaml": f"opt:\n  lr: 1e-3\nwandb:\n  api_key: {KEY}\npassword: hunter2x\n",
    "0/train.log": f"api_key: {KEY}\npassword: hunter2x\n" + log(0.9, 0.5),
    "0/model.pt": "weights",
    "1/.hydra/config.yaml": "opt:\n  lr: 0.1\n",
    "1/tb/events.out.tfevents.1700000000.n.1.0": event_file(val_loss=[(1, 0.5), (2, 0.25)]),
    "2 it's/.hydra/config.yaml": "opt:\n  lr: 0.5\n",
    "2 it's/slurm-7.out": log(0.01) + CRASH,
}


@pytest.fixture
def imported(web, caplog):
    """Runs the command while the engine works. Gives its JSON, and the runs by label."""

    def work():
        for request in Request.objects.filter(state="waiting"):
            requests.serve(request.pk)
        turn()
        assert not [record.exc_text for record in caplog.records if record.exc_info]

    def run(*arguments):
        answer = web.json("import", *arguments, meanwhile=repeat(work, 200))
        return answer, {it.label: it for it in Run.objects.filter(experiment=answer["id"])}

    run.work = work
    return run


def check_sweep_and_its_growth(imported, folder, source, owner, settings):
    before = contents(write(folder, SWEEP))
    answer, runs = imported(source)
    assert (answer["name"], answer["best_run"]["label"]) == (folder.name, "1")
    assert {label: (it.state, it.objective, it.warnings) for label, it in runs.items()} == {
        "0": ("succeeded", 0.5, []),
        "1": ("succeeded", 0.25, []),
        "2 it's": ("failed", None, []),
    }
    assert "slurm-7.out ends in an error: RuntimeError: bad shape" in runs["2 it's"].message
    hidden = dict.fromkeys(["wandb.api_key", "password"], "[hidden]")
    assert runs["0"].params == {"opt.lr": 0.001, **hidden}
    assert (runs["1"].finished_at, runs["1"].seconds) == (datetime.fromtimestamp(THEN, UTC), 599)
    assert runs["0"].series.get().last_time == THEN
    with qboard.Client() as client:
        text = "\n".join(line.text for line in client.logs(runs["0"].pk))
    assert "val_loss=0.5" in text
    stored = b"".join(filter(None, contents(settings.MEDIA_ROOT).values())).decode(errors="ignore")
    assert not [secret for secret in (KEY, "hunter2x") if secret in text + stored]
    assert contents(folder) == before

    untouched = list(runs["1"].series.values_list("pk"))
    assert imported(source)[0]["imported"] == {"added": 0, "updated": 0}
    more = {"0/train.log": log(0.9, 0.5, 0.125), "3/metrics.csv": "epoch,val_loss\n1,0.75\n"}
    more["2 it's/slurm-8.out"] = log(0.7, 0.6)
    before = contents(write(folder, more, THEN + 60))
    again, now = imported(source)
    assert (again["id"], again["imported"]) == (answer["id"], {"added": 1, "updated": 2})
    assert (again["state"], again["best_run"]["id"]) == ("succeeded", runs["0"].pk)
    assert {label: list(curves(it).values()) for label, it in now.items()} == {
        "0": [[(1, 0.9), (2, 0.5), (3, 0.125)]],
        "1": [[(1, 0.5), (2, 0.25)]],
        "2 it's": [[(1, 0.7), (2, 0.6)]],
        "3": [[(1, 0.75)]],
    }
    assert list(runs["1"].series.values_list("pk")) == untouched

    browser = client_of(owner)
    pages = ["/", f"/experiments/{answer['id']}/export/", "/accounts/", "/metrics"]
    for url in (*pages, answer["url"], *(it.get_absolute_url() for it in now.values())):
        assert browser.get(url).status_code == 200, url
    with qboard.Client() as client:
        assert [it["label"] for it in client.runs(answer["id"], q="opt.lr>0.2")] == ["2 it's"]
    assert b"params.opt.lr" in b"".join(browser.get(pages[1]).streaming_content)
    settings.KEEP_POINTS_DAYS = settings.KEEP_LOGS_DAYS = 30
    retention.apply()
    triggers.notify_finished()
    assert (Series.objects.count(), Notice.objects.count()) == (4, 0)
    deletion.delete(Experiment.objects.get(), owner)
    deletion.sweep()
    assert contents(folder) == before


def test_a_folder_here_needs_no_cluster(imported, web, tmp_path, owner, settings):
    folder = tmp_path / "sweep"
    check_sweep_and_its_growth(imported, folder, folder, owner, settings)
    with qboard.Client() as client:
        assert (client.clusters(), client.accounts()) == ([], [])


@pytest.mark.service
def test_folders_on_a_cluster(imported, sshd, account_on, owner, settings):
    account_on(sshd, user=owner)
    folder = sshd.home / "my sweep"
    check_sweep_and_its_growth(imported, folder, "site:~/my sweep/*", owner, settings)
    assert not (sshd.home / "qboard").exists()


def test_imported_runs_warm_start_a_search(imported, tmp_path, submit):
    answer, _ = imported(*sorted(write(tmp_path / "sweep", SWEEP).iterdir()))
    space = {"opt.lr": {"type": "float", "low": 0.0001, "high": 1}}
    search = submit("true", search={"space": space, "max_budget": 5, "warm_start": answer["id"]})
    assert [(it["opt.lr"], y) for it, y in search.prior] == [(0.001, 0.5), (0.1, 0.25), (0.5, None)]


def add_mlflow_run(path, letter, status, lr, loss):
    path.parent.mkdir(exist_ok=True)
    with closing(sqlite3.connect(path)) as database:
        database.executescript(f"""
CREATE TABLE IF NOT EXISTS runs (run_uuid, status, start_time, end_time, lifecycle_stage);
CREATE TABLE IF NOT EXISTS params (run_uuid, key, value);
CREATE TABLE IF NOT EXISTS metrics (run_uuid, key, value, step, timestamp, is_nan);
INSERT INTO runs VALUES ('{letter * 32}', '{status}', {THEN}000, NULL, 'active');
INSERT INTO params VALUES ('{letter * 32}', 'opt/learning rate', '{lr}');
INSERT INTO metrics VALUES ('{letter * 32}', 'val_loss', {loss}, 1, {THEN}000, 0);
""")


@pytest.mark.parametrize("place", ["", "local:"])
def test_a_database_gives_a_run_for_each_of_its_runs(imported, account, tmp_path, place):
    database = tmp_path / "project/mlflow.db"
    add_mlflow_run(database, "a", "FINISHED", 1, 0.5)
    add_mlflow_run(database, "b", "FAILED", 2, 0.1)
    imported(f"{place}{database.parent}")
    add_mlflow_run(database, "c", "RUNNING", 3, 0.75)
    answer, runs = imported(f"{place}{database.parent}")
    assert answer["imported"] == {"added": 1, "updated": 0}
    assert [(it.params, it.state, it.objective, it.message[:31]) for it in runs.values()] == [
        ({"opt/learning rate": 1}, "succeeded", 0.5, ""),
        ({"opt/learning rate": 2}, "failed", None, "MLflow has recorded it as faile"),
        ({"opt/learning rate": 3}, "lost", None, "Its tracker has recorded no end"),
    ]
    assert answer["spec"]["plan_parameters"] == ["opt/learning rate"]


def test_a_run_that_is_still_training_ranks_once_it_has_ended(account, owner, tmp_path, drive):
    def state_after_import(meanwhile):
        requests.serve(cluster.start(owner, "local", str(folder)).pk)
        write(folder, meanwhile)
        drive()
        run = Run.objects.get()
        return run.state, run.objective, run.series.get().count

    folder = write(tmp_path / "live", {"train.log": log(0.9)})
    assert state_after_import({"train.log": log(0.9, 0.5)}) == ("lost", None, 2)
    assert state_after_import({}) == ("succeeded", 0.5, 2)


def test_what_a_folder_shows_of_how_it_ended(imported, tmp_path):
    limit = "slurmstepd: error: *** JOB 7 ON n1 CANCELLED AT 22:23:20 DUE TO TIME LIMIT ***"
    mlflow = f"mlflow/mlruns/0/{'a' * 32}"
    files = {
        "stderr/job.o12": log(0.5),
        "stderr/job.e12": CRASH,
        "limit/slurm-7.out": log(0.5) + limit + "\n",
        "resumed/slurm-9.out": log(0.9, 0.8, 0.1) + CRASH,
        "resumed/slurm-10.out": log(0.7, 0.6, first=3),
        "two logs/eval.log": log(0.1),
        "two logs/train.log": log(0.9, 0.8),
        "two logs/hparams.yaml": "lr: [",
        "resumed/hparams.yaml": "n" * 150 + ": 1\n'': 2\n' a': 3\n'b{{[': 4",
        f"{mlflow}/metrics/val_loss": "1700000000000 0.5 1\n",
        f"{mlflow}/meta.yaml": "status: 4\n",
    }
    folder = write(tmp_path / "all", files | {"damaged/mlflow.db": "text" * 99})
    _, runs = imported(f"{folder}/*")
    assert {label: (it.state, it.reason, it.objective) for label, it in runs.items()} == {
        "limit": ("failed", "walltime", None),
        "mlflow": ("failed", "job_failed", None),
        "damaged": ("failed", "output_lost", None),
        "resumed": ("succeeded", "", 0.6),
        "stderr": ("failed", "job_failed", None),
        "two logs": ("succeeded", "", 0.8),
    }
    assert list(curves(runs["resumed"]).values()) == [[(1, 0.9), (2, 0.8), (3, 0.7), (4, 0.6)]]
    assert runs["two logs"].message.endswith("the longest curve counts: train.log.")
    assert runs["two logs"].warnings == ["hparams.yaml is not used: line 1 is not YAML."]


def test_bad_sources_are_refused_by_their_cause(imported, web, account, tmp_path):
    write(tmp_path, {"bare/model.pt": ""})
    for source, cause in {
        tmp_path / "none": "There is no folder",
        tmp_path / "bare/model.pt": "is not a folder",
        tmp_path / "bare": "has no event files, metrics files, logs or configs",
        "locl:runs/*": "Did you mean local?",
        f"local:{tmp_path}/bare": "has no event files",
        f"local:$(mkdir {tmp_path}/made)": "No folder matches",
    }.items():
        result = web.qboard("import", source, meanwhile=repeat(imported.work, 9))
        assert (bool(result.exit_code), cause in result.stderr) == (True, True), result.stderr
    assert not Experiment.objects.exists()
    assert not (tmp_path / "made").exists()


def test_rest_reads_nothing_from_the_portals_disk(account, outsider, tmp_path, drive):
    folder, browser = write(tmp_path / "private", {"a/train.log": log(0.5)}), client_of(outsider)

    def upload(*members, **fields):
        with tarfile.open(fileobj=(packed := io.BytesIO()), mode="w") as tar:
            for member in members:
                tar.addfile(member, io.BytesIO())
        file = SimpleUploadedFile("a.tar", packed.getvalue())
        return browser.post("/api/v1/imports/archive/", {"file": file, **fields})

    link = tarfile.TarInfo("a/train.log")
    link.type, link.linkname = tarfile.SYMTYPE, str(folder / "a/train.log")
    replies = [upload(link), upload(tarfile.TarInfo("../a.log")), upload(folders=str(folder))]
    for name in ("local", "(upload)", ""):
        body = {"cluster": name, "glob": f"{folder}/*"}
        replies.append(browser.post("/api/v1/imports/", body, "application/json"))
    assert [it.status_code for it in replies] == [400] * 6
    assert upload(tarfile.TarInfo(f"{folder}/a/train.log"[1:]), machine="here").status_code == 200
    drive()
    assert browser.post(f"/api/v1/runs/{Run.objects.get().pk}/files/").status_code == 409
    assert not Series.objects.exists()


def test_the_page_takes_an_archive_or_a_pattern(account, owner, tmp_path, drive):
    browser, url = client_of(owner), "/experiments/import/"

    def upload(files, name):
        write(tmp_path / name / "sweep", files)
        with Path(shutil.make_archive(tmp_path / name, "zip", tmp_path / name)).open("rb") as file:
            reply = browser.post(url, {"file": file}, follow=True)
        drive()
        return reply.text

    other = {"0/train.log": log(1), "0/.hydra/config.yaml": SWEEP["0/.hydra/config.yaml"]}
    assert "3 new runs, 0 updated." in upload(SWEEP, "a")
    assert "1 new run, 0 updated." in upload({"3/train.log": log(1)}, "a")
    assert "1 new run, 0 updated." in upload(other, "other")
    assert [it.runs.count() for it in Experiment.objects.all()] == [1, 4]
    assert "not a tar or zip" in browser.post(url, {"file": SimpleUploadedFile("a", b"text")}).text

    waiting = browser.post(url, {"cluster": "local", "glob": tmp_path / "a/sweep"}).url
    assert "Searching local" in browser.get(waiting).text
    requests.serve(Request.objects.get().pk)
    assert "4 new runs" in browser.get(waiting, follow=True).text


def test_a_cancelled_import_is_completed_by_the_next(owner, tmp_path, drive):
    packed = Path(shutil.make_archive(tmp_path / "a", "tar", write(tmp_path / "a", SWEEP)))
    experiment = archive.store(owner, io.BytesIO(packed.read_bytes()), name="a").experiment
    turn()
    actions.cancel(experiment, owner)
    drive()
    assert {it.state for it in experiment.runs.all()} == {"cancelled"}
    assert archive.store(owner, io.BytesIO(packed.read_bytes()), name="a").updated == 3
    drive()
    assert [it.objective for it in experiment.runs.all()] == [0.5, 0.25, None]
    assert [it.count for it in Series.objects.order_by("run")] == [2, 2, 1]


HPARAMS = """\
import argparse, enum, pathlib, numpy
class Mode(enum.Enum):
    FAST = "fast"
"""
MODEL = """Model(
    act=torch.nn.ReLU, loss=torch.nn.MSELoss(), betas=(0.9, 0.99), root=pathlib.Path("/data"),
    lr=numpy.float64(1e-5), mode=Mode.FAST, args=argparse.Namespace(depth=2),
)"""


@pytest.mark.service
@pytest.mark.slow
def test_folders_of_the_real_libraries(imported, account, training_python, tmp_path):
    lightning = HPARAMS + LIGHTNING.replace("width=3", "width=3, **more").replace("Model()", MODEL)
    folder = tmp_path / "real"
    write(folder, {"lightning/t.py": lightning, "trackers/t.py": TRACKERS, "trackers/go-on": ""})
    for name, more in {"lightning": {"MLFLOW_ALLOW_FILE_STORE": "true"}, "trackers": {}}.items():
        command, env = f"{training_python} t.py >slurm-1.out 2>&1", os.environ | OFFLINE | more
        subprocess.run(command, shell=True, cwd=folder / name, env=env, check=True)
    with closing(sqlite3.connect(folder / "trackers/mlflow.db")) as database:
        database.execute("PRAGMA journal_mode=WAL")  # which a reader may leave files beside
    before = contents(folder)
    for source in (f"{folder}/*", f"local:{folder}/*"):
        _, runs = imported(source)
        assert [(it.state, it.warnings) for it in runs.values()] == [("succeeded", [])] * 2
        assert [it.objective for it in runs.values()] == [3 / 64, 0.63]
        assert losses(runs["lightning"]) == [
            [(step, 1 / 2**step) for step in range(6)],
            [(1, 3 / 4), (3, 3 / 16), (5, 3 / 64)],
        ]
        assert runs["lightning"].params == {
            "width": 3,
            "betas": [0.9, 0.99],
            "root": "/data",
            "lr": 1e-5,
            "args.depth": 2,
            "act": "torch.nn.modules.activation.ReLU",
            "loss": "torch.nn.modules.loss.MSELoss",
            "mode": "FAST",
        }
        assert curves(runs["trackers"]) == {
            ("wandb", "val.loss"): [(1, 0.91), (2, 0.72), (3, 0.63)],
            ("mlflow.db", "margin"): [(10, -1.5), (20, -2.5), (30, 1e-5)],
        }
        assert runs["trackers"].params == {"depth": 12, "optimizer.lr": 0.01}
    assert contents(folder) == before


@pytest.mark.service
@pytest.mark.slow
def test_wandbs_folder_gives_a_run_for_each_of_its_runs(imported, training_python, tmp_path):
    script = """import wandb
for lr in (1, 2):
    run = wandb.init(config={"lr": lr})
    run.log({"loss": lr / 4})
    assert lr == 1
    run.finish()
"""
    subprocess.run([training_python, "-c", script], cwd=tmp_path, env=os.environ | OFFLINE)
    _, runs = imported(tmp_path / "wandb")
    assert sorted((it.params["lr"], it.state, it.objective) for it in runs.values()) == [
        (1, "succeeded", 0.25),
        (2, "failed", None),
    ]
