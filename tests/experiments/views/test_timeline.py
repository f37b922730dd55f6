import os
import shlex
from pathlib import Path

import pytest

from clusters import requests
from clusters.models import Request
from experiments import downloads, layout
from tests.experiments.views import made


@pytest.fixture
def attempt(submit, tmp_path):
    experiment = made.change(submit("true", timeline=True), directory=str(tmp_path / "a $b 'c"))
    return made.started(experiment.runs.get(), timeline=made.TIMELINE)


@pytest.fixture
def raw(attempt):
    path = Path(attempt.directory, layout.TIMELINE)
    path.parent.mkdir(parents=True)
    path.write_bytes(bytes(range(256)) * 10)
    return path


@pytest.fixture
def fetch(client, attempt):
    def fetch():
        client.post(f"/runs/{attempt.run_id}/attempts/1/timeline/")
        assert "Fetching" in client.get(attempt.run.get_absolute_url()).text
        requests.serve(Request.objects.last().pk)
        return client.get(attempt.run.get_absolute_url()).context["timeline"]

    return fetch


def test_the_summary_is_drawn_longest_first(client, attempt):
    page = client.get(attempt.run.get_absolute_url())
    phases, _, _, ranks = page.context["timeline"]["charts"]
    assert [(bar.label, bar.value) for bar in phases.bars] == [
        ("ALLREDUCE", "8.0 s"),
        ("NEGOTIATE_ALLREDUCE", "2.0 s"),
    ]
    assert ranks.bars[0].label == "rank 1"
    assert '<rect width="25.0%"' in page.text


def test_the_raw_file_arrives_whole_in_pieces(client, attempt, raw, fetch, monkeypatch):
    monkeypatch.setattr(downloads, "PIECE", 1000)
    assert fetch()["is_here"]
    response = client.get(f"/runs/{attempt.run_id}/attempts/1/timeline/")
    assert response["Content-Disposition"].startswith("attachment")
    assert response.getvalue() == raw.read_bytes()


def test_above_the_cap_the_page_gives_the_rsync_line(client, attempt, raw, fetch, monkeypatch):
    monkeypatch.setattr(downloads, "MAX_BYTES", 100)
    shown = fetch()
    assert not shown["is_here"]
    assert shlex.split(shown["rsync"]) == ["rsync", "-P", str(raw), "."]
    assert "rsync -P" in client.get(attempt.run.get_absolute_url()).text


def test_the_rsync_line_follows_the_clusters_route(attempt, raw):
    cluster = attempt.job.experiment.account.cluster
    made.change(cluster, transport="ssh", host="login", port=2222, jump_host="gate")
    words = shlex.split(downloads.rsync_line(attempt))
    assert words[-3:] == ["ssh -p 2222 -J owner@gate:22", f"owner@login:{raw}", "."]


@pytest.mark.parametrize("depth", range(4))
def test_a_link_anywhere_below_the_experiment_is_refused(raw, fetch, tmp_path, depth):
    link = [raw, *raw.parents][depth]
    link.symlink_to(link.rename(tmp_path / "elsewhere"))
    shown = fetch()
    assert "holds a link" in shown["request"].error
    assert not shown["is_here"]


def test_a_missing_file_or_a_pipe_is_refused_by_name(raw, fetch):
    raw.unlink()
    assert "does not exist" in fetch()["request"].error
    os.mkfifo(raw)
    assert "not a regular file" in fetch()["request"].error


def test_old_copies_are_removed(attempt, raw, fetch):
    fetch()
    old = downloads.copy_of(attempt).with_name("old")
    old.touch()
    os.utime(old, (0, 0))
    downloads.remove_old()
    assert (old.exists(), downloads.copy_of(attempt).exists()) == (False, True)
