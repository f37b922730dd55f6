import io
import os
import random
import subprocess
import tarfile
import zipfile

import pytest

from experiments.spec import SpecError
from experiments.spec.bundle import MAX_CODE_BYTES, pack_directory, pack_files, repack_archive
from tests.services import program


def contents(pack, *arguments, **options):
    out = io.BytesIO()
    info = pack(*arguments, out, **options)
    with tarfile.open(fileobj=io.BytesIO(out.getvalue()), mode="r:gz") as tar:
        found = {
            it.name: it.linkname or (it.mode, tar.extractfile(it).read())
            for it in tar
            if not it.isdir()
        }
    assert info.files == len(found)
    return found


def entry(name, kind=tarfile.REGTYPE, data=b"", **attributes):
    info = tarfile.TarInfo(name)
    info.type, info.size = kind, len(data)
    for key, value in attributes.items():
        setattr(info, key, value)
    return info, io.BytesIO(data)


def link(name, target):
    return entry(name, tarfile.SYMTYPE, linkname=target)


def tar_of(*entries, compression=""):
    out = io.BytesIO()
    with tarfile.open(fileobj=out, mode=f"w:{compression}") as tar:
        for info, data in entries:
            tar.addfile(info, data)
    return out.getvalue()


def zip_of(files):
    out = io.BytesIO()
    with zipfile.ZipFile(out, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in files.items():
            archive.writestr(name, data)
    return out.getvalue()


def repacked(data, drop_top=True):
    return contents(repack_archive, io.BytesIO(data), "code", drop_top=drop_top)


FOLDERS = ["", "a/", "a/b/", "a/data/", "a/b/data/", "a/b/a/"]
NAMES = ["x.py", "y.log", "1", "#z", "s ", "!n"]
PATTERNS = [
    *("*", "*/", "*.log", "*.py", "data", "data/", "/data", "data/*", "data/**", "**/data", "b"),
    *("a/**/x.py", "b/*.py", "/*", "**", "**/", "a/", "?", "[xy].*", "[!x]*", "[[:digit:]]"),
    *("\\#z", "#z", "s\\ ", "x.py  ", " x.py", "\\!n", "b/**/", "*/x.py", "[", "/", "x\\"),
]


@pytest.mark.parametrize("seed", range(60))
def test_a_folder_is_packed_as_git_would_add_it(tmp_path, seed):
    def git(*arguments):
        isolated = {"HOME": str(tmp_path), "GIT_CONFIG_NOSYSTEM": "1"}
        command = [program("git", "git"), *arguments]
        return subprocess.check_output(command, cwd=tmp_path, env=isolated, text=True)

    def rules():
        lines = [rng.choice(["", "", "!"]) + rng.choice(PATTERNS) for _ in range(rng.randrange(4))]
        return "".join(line + rng.choice(["\n", "\r\n"]) for line in lines)

    rng = random.Random(seed)
    git("init", "-q", "-b", "main")
    for folder in FOLDERS:
        (tmp_path / folder).mkdir(exist_ok=True)
        (tmp_path / folder / ".gitignore").write_text(rules())
        for name in NAMES:
            (tmp_path / folder / name).touch()
    (tmp_path / ".git/info/exclude").write_text(rules())
    with (tmp_path / ".gitignore").open("a") as file:
        file.write("!/a/\n")
    with (tmp_path / "a/.gitignore").open("a") as file:
        file.write("!/1\n")
    added = set(git("ls-files", "-z", "--others", "--exclude-standard").split("\0")[:-1])

    assert set(contents(pack_directory, tmp_path)) == added
    below = {name.removeprefix("a/") for name in added if name.startswith("a/")}
    assert set(contents(pack_directory, tmp_path / "a")) == below
    files = [path for path in tmp_path.rglob("*") if path.is_file()]
    posted = [(f"top/{it.relative_to(tmp_path)}", io.BytesIO(it.read_bytes())) for it in files]
    assert set(contents(pack_files, posted)) == added


def test_modes_and_inner_links_are_kept_and_pipes_left_out(tmp_path):
    (tmp_path / "run.sh").write_text("hi")
    (tmp_path / "run.sh").chmod(0o4750)
    (tmp_path / "alias").symlink_to("run.sh")
    os.mkfifo(tmp_path / "pipe")
    assert contents(pack_directory, tmp_path) == {"run.sh": (0o750, b"hi"), "alias": "run.sh"}
    assert contents(pack_directory, tmp_path / "run.sh") == {"run.sh": (0o750, b"hi")}


def test_too_much_code_is_refused_naming_the_biggest_files(tmp_path):
    with (tmp_path / "weights.h5").open("wb") as file:
        file.truncate(MAX_CODE_BYTES + 1)
    with pytest.raises(SpecError, match=r'code.upload: .* biggest files are "weights.h5" \(512 MB'):
        pack_directory(tmp_path, io.BytesIO())


def test_a_posted_script_becomes_executable():
    posted = [("a.sh", io.BytesIO(b"#!/bin/sh")), ("b.py", io.BytesIO(b""))]
    assert contents(pack_files, posted) == {"a.sh": (0o755, b"#!/bin/sh"), "b.py": (0o644, b"")}


@pytest.mark.parametrize("compression", ["", "gz", "bz2", "xz"])
def test_a_tar_is_repacked_by_a_gitignore_that_comes_last(compression):
    data = tar_of(
        entry("./top/a.log", data=b"log"),
        entry("./top/run", data=b"code", mode=0o755),
        entry("./top/d/same", tarfile.LNKTYPE, linkname="./top/run"),
        entry("./top/.gitignore", data=b"*.log\n.gitignore"),
        compression=compression,
    )
    assert repacked(data) == {"run": (0o755, b"code"), "d/same": "../run"}
    assert set(repacked(data, drop_top=False)) == {"top/run", "top/d/same"}


def test_a_zip_from_windows_or_macos_is_repacked():
    data = zip_of({"top\\src\\a.py": "code", "__MACOSX/top/._a": "", "top/.git/config": ""})
    assert repacked(data) == {"src/a.py": (0o600, b"code")}


def test_an_archive_may_come_through_a_pipe():
    reader, writer = os.pipe()
    os.write(writer, zip_of({"a": ""}))
    os.close(writer)
    with open(reader, "rb") as pipe:
        assert set(contents(repack_archive, pipe, "a.zip", drop_top=True)) == {"a"}


TWO_FILES = tar_of(entry("a", data=b"1"), entry("b", data=b"2"))
UNSAFE = {
    "absolute": (tar_of(entry("/etc/x")), "leads out"),
    "parent": (zip_of({"a/../../x": ""}), "leads out"),
    "device": (tar_of(entry("a", tarfile.CHRTYPE)), "a device"),
    "link": (tar_of(link("a", "/etc")), "not inside"),
    "chain": (tar_of(link("d/up", ".."), link("out", "d/up/..")), "not inside"),
    "loop": (tar_of(link("a", "a")), "not inside"),
    "through link": (tar_of(link("a", "b"), entry("a/x")), "not a folder"),
    "hard link": (tar_of(entry("a", tarfile.LNKTYPE, linkname="../x")), "leads out"),
    "twice": (tar_of(link("a", "b"), entry("a")), "twice"),
    "newline": (tar_of(entry("a\nb")), "control characters"),
    "many patterns": (tar_of(entry(".gitignore", data=b"a\n" * 30_000)), "too many patterns"),
    "empty": (tar_of(), "no files"),
    "cut": (TWO_FILES[:1024], "damaged"),
    "text": (b"print('hello')", "not a tar or zip"),
    "huge file": (entry("a", size=2**40)[0].tobuf(), "far more than 512 MB"),
    "huge header": (entry("a", tarfile.XHDTYPE, size=2**32)[0].tobuf(), "header is too large"),
}


@pytest.mark.parametrize("case", UNSAFE)
def test_an_unsafe_archive_is_refused(case):
    data, message = UNSAFE[case]
    with pytest.raises(SpecError, match=f"code.upload: .*{message}"):
        repacked(data)


@pytest.mark.parametrize(
    "data",
    [
        zip_of({"a": "1" * 99}),
        *(tar_of(entry("a", data=b"1"), compression=c) for c in ("gz", "bz2", "xz")),
    ],
    ids=["zip", "gz", "bz2", "xz"],
)
def test_damage_to_any_byte_is_refused_or_harmless(data):
    whole = [content for _, content in repacked(data).values()]
    for at in range(len(data)):
        try:
            found = repacked(data[:at] + bytes([data[at] ^ 0x55]) + data[at + 1 :])
        except SpecError:
            continue
        assert [content for _, content in found.values()] == whole
