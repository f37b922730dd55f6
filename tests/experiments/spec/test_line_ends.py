import codecs
import io
import subprocess

import pytest

from experiments.spec.bundle import pack_directory, pack_files, repack_archive
from tests.experiments.spec.test_bundle import contents, entry, tar_of, zip_of

SCRIPT = '#!/bin/bash\nset -e\n\nif true; then\n  echo "café" \\\n    ok\nfi\n'
WINDOWS = SCRIPT.replace("\n", "\r\n")


def uploaded(name, data):
    return contents(pack_files, [(name, io.BytesIO(data))])[name]


@pytest.mark.parametrize(
    "saved",
    [
        WINDOWS.encode(),
        WINDOWS.encode("utf-8-sig"),
        WINDOWS.encode("utf-16"),
        SCRIPT.encode("utf-8-sig"),
        SCRIPT.replace("\n", "\r").encode(),
        SCRIPT.replace("fi\n", "fi\r\n").encode(),
    ],
)
def test_a_script_is_uploaded_as_the_clean_one_however_it_was_saved(saved):
    assert uploaded("train", saved) == (0o755, SCRIPT.encode())


def test_a_converted_script_runs(tmp_path):
    (tmp_path / "go.sh").write_bytes(uploaded("go.sh", WINDOWS.encode())[1])
    assert subprocess.check_output(["bash", tmp_path / "go.sh"]).decode() == "café ok\n"


@pytest.mark.parametrize("name", ["env.sh", "JOB.SBATCH", "Makefile"])
def test_a_script_with_no_first_line_is_known_by_its_name(name):
    assert uploaded(name, b"a=caf\xe9\r\n")[1] == b"a=caf\xe9\n"


@pytest.mark.parametrize(
    ("name", "data"),
    [
        ("data.csv", b"a,b\r\n1,2\r\n"),
        ("install.sh", b"#!/bin/sh\nexit\n\x1f\x8b\0\r\n"),
        ("bar.sh", b"printf 'a\rb'\n"),
        ("odd.sh", codecs.BOM_UTF16_LE + b"\0"),
    ],
)
def test_other_files_keep_their_bytes(name, data):
    assert uploaded(name, data)[1] == data


def test_scripts_are_converted_in_folders_and_archives(tmp_path):
    files = {"go.sh": WINDOWS.encode(), "z.txt": b"last\r\n"}
    for name, data in files.items():
        (tmp_path / name).write_bytes(data)
    tar = tar_of(*(entry(name, data=data) for name, data in files.items()), compression="gz")
    for found in (
        contents(pack_directory, tmp_path),
        contents(repack_archive, io.BytesIO(tar), "a.tgz", drop_top=False),
        contents(repack_archive, io.BytesIO(zip_of(files)), "a.zip", drop_top=False),
    ):
        assert (found["go.sh"][1], found["z.txt"][1]) == (SCRIPT.encode(), b"last\r\n")
