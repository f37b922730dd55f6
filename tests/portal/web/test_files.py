import os
import shlex
from pathlib import Path
from urllib.parse import quote

import pytest
from django.utils.html import escape

from clusters.models import Request
from clusters.worker import requests
from experiments.files import downloads, listings, remote_paths
from experiments.jobscript import layout
from tests.factories import jobs

AWKWARD = ['<b>"x".SVG', "-rf $(touch pwned) `a` 'b'", "line\nbreak\r", " *?[a]\\ ", "é%2e", "-"]


@pytest.fixture
def run(submit, tmp_path):
    experiment = jobs.change(submit("true"), directory=str(tmp_path / "a $b 'c"))
    return jobs.started(experiment.runs.get()).run


@pytest.fixture
def write(run):
    def write(path, data=b"data"):
        file = Path(remote_paths.full_path(run, path))
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(data)
        return file

    return write


@pytest.fixture
def ask(client, run):
    """Posts, lets the worker serve the request, and gives it with the section's next state."""

    def ask(query="", **data):
        assert client.post(f"/runs/{run.pk}/files/{query}", data).context["is_busy"]
        requests.serve(Request.objects.last().pk)
        return Request.objects.last(), client.get(f"/runs/{run.pk}/files/")

    return ask


@pytest.fixture
def fetch(ask):
    return lambda path: ask(f"?path={quote(path, safe='')}")


def paths(listing):
    return [file["path"] for file in listing.result["files"]]


def test_the_list_has_what_the_run_wrote_and_nothing_else(run, write, ask, tmp_path):
    for path in ("1/model.pt", "checkpoints/last", f"1/{layout.TIMELINE}", "1/.qboard/environment"):
        write(path)
    write("1/.qboard/ranks/0.log")
    code = Path(run.experiment.directory, "code")
    code.mkdir()
    write("1/train.py").chmod(0o444)
    (code / "train.py").hardlink_to(remote_paths.full_path(run, "1/train.py"))
    (code / "big.npy").touch(0o444)
    write("1/read-only.ckpt").chmod(0o444)
    Path(remote_paths.full_path(run, "1/big.npy")).symlink_to(code / "big.npy")
    write("checkpoints/last").with_name("best").symlink_to("gone.ckpt")
    (tmp_path / "secret").touch()
    write("1/deep/er/file").with_name("link").symlink_to(tmp_path)
    listing, page = ask()
    assert paths(listing) == [
        "1/.qboard/timeline.json",
        "1/deep/er/file",
        "1/deep/er/link",
        "1/model.pt",
        "1/read-only.ckpt",
        "checkpoints/best",
        "checkpoints/last",
    ]
    links = [it["link"] for it in listing.result["files"] if not it["fetchable"]]
    assert links == [str(tmp_path), "gone.ckpt"]
    assert "→ gone.ckpt" in page.text
    assert listing.result["complete"]
    assert "4\xa0bytes" in page.text
    assert paths(ask(match="MODEL.")[0]) == ["1/model.pt"]
    assert paths(ask(match="*")[0]) == []


def test_a_long_list_keeps_the_nearest_files_and_says_so(write, ask, monkeypatch):
    monkeypatch.setattr(listings, "MAX_FILES", 2)
    for path in ("1/a/1", "1/a/2", "1/z"):
        write(path)
    listing, page = ask()
    assert paths(listing) == ["1/a/1", "1/z"]
    assert "There are more files" in page.text


@pytest.mark.parametrize("name", AWKWARD)
def test_any_name_is_listed_as_text_and_downloads_whole(client, run, write, ask, fetch, name):
    write(f"1/{name}/{name}", name.encode())
    listing, page = ask()
    assert paths(listing) == [f"1/{name}/{name}"]
    assert escape(f"1/{name}/{name}") in page.text
    response = client.get(f"/runs/{run.pk}/files/{fetch(paths(listing)[0])[0].pk}/")
    assert response.getvalue() == name.encode()
    assert response["Content-Disposition"].startswith("attachment")
    assert response["Content-Type"] == "application/octet-stream"


def test_a_name_that_is_not_utf_8_is_shown_but_not_offered(write, ask):
    write(os.fsdecode(b"1/caf\xe9"))
    assert "Its name is not UTF-8" in ask()[1].text


def test_a_file_arrives_in_pieces(client, run, write, fetch, monkeypatch):
    monkeypatch.setattr(downloads, "PIECE", 1000)
    file = write("1/big", bytes(range(256)) * 10)
    response = client.get(f"/runs/{run.pk}/files/{fetch('1/big')[0].pk}/")
    assert response.getvalue() == file.read_bytes()


def test_above_the_cap_the_page_gives_the_rsync_line(write, fetch, monkeypatch):
    monkeypatch.setattr(downloads, "MAX_BYTES", 3)
    file = write("1/big")
    request, page = fetch("1/big")
    assert downloads.local_copy(request) is None
    assert shlex.split(request.result["rsync"]) == ["rsync", "-P", str(file), "."]
    assert "rsync -P" in page.text


def test_the_rsync_line_follows_the_clusters_route(run, write):
    cluster = run.experiment.account.cluster
    jobs.change(cluster, transport="ssh", host="login", port=2222, jump_host="gate")
    words = shlex.split(remote_paths.rsync_line(run, "1/a"))
    assert words[-3:] == ["ssh -p 2222 -J owner@gate:22", f"owner@login:{write('1/a')}", "."]


@pytest.mark.parametrize("path", ["", "/etc/passwd", "../env.sh", "1/../../2/1/a", "1//a", "1/\0"])
def test_a_path_that_leaves_the_run_is_refused_in_the_portal(client, run, path):
    assert "Give a path" in client.post(f"/runs/{run.pk}/files/?path={quote(path)}").text
    assert not Request.objects.exists()


@pytest.mark.parametrize("depth", range(4))
def test_a_link_anywhere_below_the_experiment_is_refused(write, fetch, tmp_path, depth):
    file = write("1/folder/a")
    link = [file, *file.parents][depth]
    link.symlink_to(link.rename(tmp_path / "elsewhere"))
    request, page = fetch("1/folder/a")
    assert "holds a link" in page.text
    assert downloads.local_copy(request) is None


def test_a_missing_file_a_pipe_and_a_purged_directory_are_named(write, fetch, ask):
    assert "its directory is gone" in ask()[0].error
    file = write("1/a").with_name("b")
    assert "does not exist" in fetch("1/b")[0].error
    os.mkfifo(file)
    assert "not a regular file" in fetch("1/b")[0].error


def test_old_copies_go_and_so_do_those_past_the_total(client, run, write, fetch, monkeypatch):
    write("1/a")
    old, middle, new = (fetch("1/a")[0] for _ in range(3))
    os.utime(downloads.local_copy(old), (0, 0))
    os.utime(copy := downloads.local_copy(middle), (0, copy.stat().st_mtime - 60))
    downloads.remove_old()
    assert [bool(downloads.local_copy(it)) for it in (old, middle, new)] == [False, True, True]
    monkeypatch.setattr(downloads, "MAX_KEPT_BYTES", 4)
    downloads.remove_old()
    assert [bool(downloads.local_copy(it)) for it in (middle, new)] == [False, True]
    assert "Fetch it first" in client.get(f"/runs/{run.pk}/files/{old.pk}/", follow=True).text


def test_scripts_list_and_download_too(client, run, write):
    def finished(route, body):
        reply = client.post(f"/api/v1/runs/{run.pk}/{route}/", body, "application/json")
        requests.serve(reply.json()["id"])
        return client.get(reply["Location"]).json()

    write("1/a")
    (file,) = finished("files", {})["result"]["files"]
    fetched = finished("downloads", {"path": file["path"]})
    assert client.get(f"/api/v1/runs/{run.pk}/downloads/{fetched['id']}/").getvalue() == b"data"
    refused = client.post(f"/api/v1/runs/{run.pk}/downloads/", {"path": ".."}, "application/json")
    assert refused.json()["errors"][0]["field"] == "path"
