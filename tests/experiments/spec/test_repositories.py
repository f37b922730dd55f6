"""What an upload takes from a folder in a git repository, and where git cannot be asked."""

import io
import tarfile

import pytest

from experiments.spec.bundle import pack_directory, repack_archive
from tests.experiments.engine.test_code import git
from tests.experiments.spec.test_bundle import zip_of


def write(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(name)


def packed(folder):
    out = io.BytesIO()
    info = pack_directory(folder, out)
    with tarfile.open(fileobj=io.BytesIO(out.getvalue())) as tar:
        return set(tar.getnames()), info


@pytest.fixture
def repository(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.delenv("XDG_CONFIG_HOME", raising=False)
    (tmp_path / ".gitconfig").write_text("[core]\n\texcludesFile = ~/ignored\n")
    (tmp_path / "ignored").write_text(".env\nkeys.json\n")
    top = tmp_path / "project"
    write(top, "src/a.py", "src/.env", "keys.json", "data/big", "data/forced", "logs/a.log", "gone")
    (top / ".gitignore").write_text("data/\n*.log\n")
    git(top, "init", "-b", "main")
    git(top, "add", "-f", "data/forced", "gone")
    (top / "gone").unlink()
    return top


SENT = {".gitignore", "src", "src/a.py", "logs"}


def test_git_chooses_the_files_and_the_rest_are_named(repository):
    names, info = packed(repository)
    assert names == SENT | {"data", "data/forced"}
    assert info.left_out == ["src/.env", "keys.json", "data/big", "logs/a.log"]
    assert not info.warnings
    assert packed(repository / "src")[0] == {"a.py"}


@pytest.mark.parametrize("saved", ["data/\r\n*.log\r\n".encode("utf-16"), b"data/\r*.log\r"])
def test_an_ignore_file_counts_although_git_cannot_read_it(repository, saved):
    (repository / ".gitignore").write_bytes(saved)
    assert packed(repository)[0] == SENT | {"data", "data/forced"}


def test_submodules_and_nested_repositories_choose_their_own_files(repository):
    for name in ("module", "nested"):
        write(repository / name, "forced.bin", "other.bin", "kept.log", ".env")
        (repository / name / ".gitignore").write_text("*.bin\n")
        git(repository / name, "init", "-b", "main")
        git(repository / name, "add", "-f", "forced.bin")
        git(repository / name, "commit", "-m", "one")
    git(repository, "submodule", "add", "./module")
    git(repository, "submodule", "absorbgitdirs")
    names = packed(repository)[0]
    for name in ("module", "nested"):
        inside = {it.partition("/")[2] for it in names if it.startswith(f"{name}/")}
        assert inside == {".gitignore", "forced.bin", "kept.log"}


def test_a_folder_that_its_repository_ignores_is_sent_when_it_is_named(repository):
    write(repository, "run.log/a.py", "run.log/.env")
    assert packed(repository / "run.log")[0] == {"a.py"}


@pytest.mark.parametrize("cause", ["not installed", "dubious ownership"])
def test_without_git_the_ignore_files_choose_and_the_user_is_told(repository, monkeypatch, cause):
    if cause == "not installed":
        monkeypatch.setenv("PATH", str(repository))
    else:
        monkeypatch.setenv("GIT_TEST_ASSUME_DIFFERENT_OWNER", "1")
        monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")
    names, info = packed(repository)
    assert names == SENT
    assert info.left_out == ["src/.env", "keys.json", "data/", "logs/a.log"]
    assert cause in info.warnings[0]


@pytest.mark.parametrize(
    ("rules", "left_out"),
    [("d/", [".env", "a/.env.local", "d/"]), ("!.env", ["a/.env.local"])],
)
def test_an_archives_env_files_are_left_out_unless_a_rule_keeps_them(rules, left_out):
    files = dict.fromkeys([".env", ".env.example", "a/.env.local", "d/e/f", "d/g", ".git/HEAD"], "")
    archive = io.BytesIO(zip_of(files | {".gitignore": rules}))
    assert repack_archive(archive, "a.zip", io.BytesIO(), drop_top=False).left_out == left_out
