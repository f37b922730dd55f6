import itertools
import json
from pathlib import Path

import pytest
from django.utils import timezone

import qboard
from clusters.models import Request
from clusters.worker import requests
from experiments.files import downloads
from experiments.models import Experiment, Run
from qboard import outputs

FILES = {"1/model.pt": b"\0\xff", "1/plots/a\x1b[2J.png": b"a", "1/big.pt": b"x" * 99}


@pytest.fixture
def worker(run, tmp_path, monkeypatch):
    """Steps in which the run's requests are served."""
    Experiment.objects.update(directory=str(tmp_path / "cluster"))
    Run.objects.update(started_at=timezone.now())
    for name, data in FILES.items():
        path = tmp_path / "cluster" / str(run.number) / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(data)
    monkeypatch.chdir(tmp_path)
    return itertools.repeat(lambda: requests.serve(Request.objects.last().pk))


def below(folder):
    files = [path for path in Path(folder).rglob("*") if path.is_file()]
    return {str(path.relative_to(folder)): path.read_bytes() for path in files}


def test_files_are_listed_and_fetched_by_pattern(web, run, worker):
    listed = web.json("download", run.pk, meanwhile=worker)
    assert {it["path"]: it["size"] for it in listed} == {k: len(v) for k, v in FILES.items()}
    assert "1/plots/a.png\n" in web.qboard("download", run.pk, meanwhile=worker).stdout
    web.json("download", run.pk, "m*.pt", "plots/", meanwhile=worker)
    assert below(f"run-{run.pk}") == {k: v for k, v in FILES.items() if "big" not in k}
    result = web.qboard("download", run.pk, "model", meanwhile=worker)
    assert (result.exit_code, "No file of run" in result.stderr) == (2, True)


def test_a_file_that_is_too_big_gives_rsync_and_spares_the_rest(web, run, worker, monkeypatch):
    monkeypatch.setattr(downloads, "MAX_BYTES", 10)
    result = web.qboard("download", run.pk, "--all", "-o", "out", "--json", meanwhile=worker)
    assert (result.exit_code, len(below("out"))) == (1, 2)
    (failure,) = (it["error"] for it in json.loads(result.stdout) if not it["saved"])
    assert "Copy it with: rsync" in failure


def test_no_link_in_the_target_leads_a_file_out(web, run, worker, tmp_path):
    Path("outside").mkdir()
    Path("outside/precious").write_bytes(b"kept")
    Path("out/1").mkdir(parents=True)
    Path("out/1/plots").symlink_to(tmp_path / "outside")
    Path("out/1/model.pt").symlink_to(tmp_path / "outside/precious")
    result = web.qboard("download", run.pk, "--all", "-o", "out", meanwhile=worker)
    assert (result.exit_code, below("outside")) == (1, {"precious": b"kept"})
    assert Path("out/1/model.pt").read_bytes() == FILES["1/model.pt"]


@pytest.mark.parametrize("name", ["", ".", "..", "../a", "a/../../b", "/a", "a//b", "a/", "a\0"])
def test_no_name_leads_out(tmp_path, name):
    with pytest.raises(qboard.Invalid):
        outputs.place(tmp_path, name)
