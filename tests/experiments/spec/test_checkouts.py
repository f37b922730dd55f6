"""The commit and the uncommitted changes of an upload."""

import io
import subprocess

import pytest

from experiments.masking.files import is_credential_file
from experiments.spec import checkouts, diffs
from experiments.spec.archives import list_archive
from experiments.spec.bundle import pack_directory, repack_archive
from experiments.spec.checkouts import Checkout
from tests.experiments.engine.test_code import git

LINES = [f"line {number} of a file that is long enough for deltas\n" for number in range(200)]


def checkout_of(path, *, as_tar=False):
    out = io.BytesIO()
    if as_tar:
        tar = subprocess.run(["tar", "-cC", path, "."], capture_output=True, check=True).stdout
        repack_archive(io.BytesIO(tar), "code.tar", out, drop_top=False)
    else:
        pack_directory(path, out)
    return checkouts.take_from(list_archive(out))[1]


@pytest.fixture
def repository(tmp_path):
    """Git stores the latest, and shortest, version of the file as a delta."""
    path = tmp_path / "repository"
    (path / "src").mkdir(parents=True)
    git(path, "init", "-b", "main")
    (path / "other").write_text("other\n")
    for count in (200, 190, 180):
        (path / "src/train.py").write_text("".join(LINES[:count]))
        git(path, "add", ".")
        git(path, "commit", "-m", "Shorten")
    return path


@pytest.mark.parametrize("packing", [None, "true", "false"])
def test_the_diff_of_a_tar_with_its_repository_is_one_that_git_applies(repository, packing):
    if packing:
        git(repository, "-c", f"repack.useDeltaBaseOffset={packing}", "gc", "--aggressive")
    commit = git(repository, "rev-parse", "HEAD")
    assert checkout_of(repository, as_tar=True) == Checkout(commit, "main", "", "")
    (repository / "src/train.py").write_text("".join(LINES[5:180]) + "no line end")
    (repository / "src/new file.py").write_text("new\n")
    (repository / "other").unlink()
    for found in (checkout_of(repository, as_tar=True), checkout_of(repository)):
        assert len(diffs.split(found.diff)) == 3
        (repository.parent / "patch").write_text(found.diff)
        git(repository, "apply", "--reverse", "../patch")
        assert git(repository, "status", "--porcelain") == ""
        git(repository, "apply", "../patch")


def test_without_its_objects_the_diff_is_unknown_and_not_empty(repository):
    for file in repository.glob(".git/objects/??/*"):
        file.unlink()
        file.write_bytes(b"damaged")
    assert checkout_of(repository, as_tar=True).diff is None


def test_a_part_of_a_repository_has_only_its_own_changes(repository):
    (repository / "other").write_text("changed\n")
    assert checkout_of(repository / "src").diff == ""
    (repository / "src/train.py").write_text("changed\n")
    for part in ("src", "src/train.py"):
        assert [it.path for it in diffs.split(checkout_of(repository / part).diff)] == ["train.py"]
    (repository / "unrelated").mkdir()
    (repository / "unrelated/a.py").touch()
    assert checkout_of(repository / "unrelated") is None


@pytest.mark.parametrize(
    ("url", "shown"),
    [
        ("https://token@host/a.git", "https://host/a.git"),
        ("https://ada:p@ss/w@host/a.git?private_token=x", "https://host/a.git"),
        ("git@host:a/b.git", "git@host:a/b.git"),
        ("ada:word@host:b.git", "host:b.git"),
    ],
)
def test_a_remote_has_no_credential(url, shown):
    assert Checkout.cleaned("a" * 40, "", url, "").remote == shown


@pytest.mark.parametrize(
    "data", [b"[]", b"{", b'{"commit": 1, "branch": 1, "remote": 1, "diff": 1}']
)
def test_a_checkout_that_a_sender_has_garbled_is_none(data):
    assert Checkout.from_json(data) is None


def test_files_of_credentials_are_told_from_code():
    hidden = ".env a/.env.local id_rsa tls.pem secrets.yaml gcp-credentials.json .hf_token .netrc"
    shown = ".env.example id_rsa.pub secrets.py token.py tokenizer.json special_tokens.txt keys.py"
    assert [it for it in f"{hidden} {shown}".split() if is_credential_file(it)] == hidden.split()
