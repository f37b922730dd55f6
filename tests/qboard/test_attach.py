"""Attaching from the command line, the client and the pages, with PBS Pro's recorded answers."""

import itertools
import os

import pytest

import qboard
from clusters.models import Cluster, Request
from clusters.worker import requests
from experiments.engine import tasks  # noqa: F401 (the worker's request handlers)
from experiments.models import Experiment
from tests.clusters.schedulers.recordings import recording


def serve():
    requests.serve(Request.objects.last().pk)


class RecordedPbs:
    """qselect and qstat give the recorded array, as if it had been sent from `folder`."""

    def __init__(self, tmp_path, monkeypatch):
        self.bin, self.folder = tmp_path / "bin", tmp_path / "sweep"
        self.bin.mkdir()
        self.folder.mkdir()
        commands = {
            "qselect": "echo '47[].pbs01'",
            "qstat": f"cat {self.bin}/answer",
            "qdel": f'echo "$@" >>{self.bin}/deleted',
        }
        for name, body in commands.items():
            (self.bin / name).write_text(f"#!/bin/bash\n{body}\n")
            (self.bin / name).chmod(0o755)
        self.answer("array_t_f")
        monkeypatch.setenv("PATH", f"{self.bin}:{os.environ['PATH']}")
        Cluster.objects.update(scheduler="pbspro", slots=None)

    def answer(self, name):
        text = recording("pbspro", name).answer[1].replace(b"\n\t", b"")
        (self.bin / "answer").write_bytes(text.replace(b"/home/alice", bytes(self.folder)))


@pytest.fixture
def pbs(account, tmp_path, monkeypatch):
    return RecordedPbs(tmp_path, monkeypatch)


def test_an_array_is_listed_attached_and_cancelled(web, pbs, drive, project):
    (pbs.folder / "sweep.o47.0").write_text("epoch 1 loss=0.5\nepoch 2 loss=0.25\n")
    (pbs.folder / "sweep.e47.1").write_text("ValueError: bad shape\n")
    served = {"meanwhile": itertools.repeat(serve)}
    listed = web.qboard("attach", **served).stdout.splitlines()[1].split()
    assert listed[:8] == ["47", "sweep", "1", "queued,", "2", "running,", "2", "ended"]

    answer = web.json("attach", "47[].pbs01", "--cluster", "local", "--project", "vision", **served)
    assert (answer["name"], answer["origin"], answer["project"]) == ("sweep", "attached", "vision")
    assert web.qboard("attach", 47, **served).stdout.startswith(
        f"Job 47 is experiment {answer['id']}"
    )
    runs = Experiment.objects.get().runs
    drive(lambda: runs.filter(finished_at=None).count() == 3)
    with qboard.Client() as client:
        assert client.attachable_jobs("local")[0]["experiment"] == answer["id"]
        done, failed, *_ = client.runs(answer, ordering="id")
        assert (done["state"], done["objective"], done["params"]) == (
            "succeeded",
            0.25,
            {"task": 0},
        )
        assert (failed["exit_code"], failed["message"][-21:]) == (3, "ValueError: bad shape")
        for refused in (client.rerun, client.pause, lambda it: client.extend(it, 1)):
            with pytest.raises(qboard.PortalError, match="attached, not submitted"):
                refused(answer)
        with pytest.raises(qboard.PortalError, match="no command or code"):
            client.request("GET", f"experiments/{answer['id']}/clone/")
        assert "sweep.o47.0" in [it["path"] for it in client.files(done)]
        client.cancel(answer)
    drive((pbs.bin / "deleted").exists)
    assert (pbs.bin / "deleted").read_text() == "47[2].pbs01 47[3].pbs01 47[4].pbs01\n"


def test_bad_input_is_named(web, pbs):
    def refusal(*arguments):
        result = web.qboard("attach", *arguments, meanwhile=itertools.repeat(serve))
        assert result.exit_code
        return result.stderr

    assert "such as 4711" in refusal("train.sh")
    assert "no cluster hpc" in refusal(47, "--cluster", "hpc")
    assert "project nosuch" in refusal(47, "--project", "nosuch")
    assert "no directory ~/nosuch" in refusal(47, "--dir", "~/nosuch")
    assert "knows no job 48" in refusal(48)
    assert "knows no job 47[9]" in refusal("47[9]")
    Cluster.objects.update(scheduler="direct")
    assert "only on Slurm, Grid Engine, PBS Pro and Torque" in refusal(47)
    assert not Experiment.objects.exists()


def test_the_page_attaches_with_a_click_and_offers_only_what_can_be_done(client, owner, pbs, drive):
    (pbs.folder / "sweep.e47.1").write_text("ValueError: bad shape\n")
    client.force_login(owner, "django.contrib.auth.backends.ModelBackend")
    client.post("/attach/")
    serve()
    assert 'name="job" value="47"' in client.get("/attach/").text
    waiting = client.post("/attach/", {"job": "47"})["Location"]
    assert "Attaching job 47" in client.get(waiting).text
    serve()
    experiment = Experiment.objects.get()
    assert client.get(waiting)["Location"] == experiment.get_absolute_url()
    drive(experiment.runs.filter(state="failed").exists)

    failed = experiment.runs.get(state="failed")
    pages = [client.get(it.get_absolute_url()).text for it in (experiment, failed)]
    assert "Cancel all" in pages[0]
    assert ">sweep.e47.1</option>" in pages[1]
    for page, action in itertools.product(pages, ("Clone", "Rerun", "Pause", "Repeat with seeds")):
        assert f">{action}" not in page
    assert (
        "no command or code"
        in client.get(f"/experiments/new/?clone={experiment.pk}", follow=True).text
    )

    address = f"/experiments/{experiment.pk}/delete/"
    assert "Its job goes on" in client.get(address).text
    client.post(address, {"files": "keep"})
    assert not Experiment.objects.exists()
    assert not (pbs.bin / "deleted").exists()
    assert (pbs.folder / "sweep.e47.1").exists()


def test_deactivating_the_user_leaves_the_job_running(client, owner, pbs, drive):
    client.force_login(owner, "django.contrib.auth.backends.ModelBackend")
    client.post("/attach/", {"job": "47[2]"})
    serve()
    owner.is_active = False
    owner.save()
    drive()
    assert Experiment.objects.get().runs.get().state == "lost"
    assert not (pbs.bin / "deleted").exists()
