"""Input far beyond each stated limit is refused, by a process with little memory and time."""

import gzip
import json
import resource
import subprocess
import sys
import tarfile
import zipfile

import pytest

from experiments.spec import limits

MEMORY = 700 * 2**20  # of address space, the interpreter and numpy included
CPU_SECONDS = 60  # for all cases together: this ends a hang, and times nothing
HEAD = "name: a\ncluster: b\ncommand: 'true'\n"
ALIASES = "".join(f"  a{n}: &a{n} [{f'*a{n - 1}, ' * 9}]\n" for n in range(1, 12))
WIDE = "".join(f"    p{n}: {{type: int, low: 1, high: 1000}}\n" for n in range(30))
PACKER = """
import io, json, sys
from experiments.spec import SpecError, bundle
def refusal(path):
    try:
        bundle.pack_directory(path, io.BytesIO())
    except SpecError as error:
        return str(error)
json.dump([refusal(it) for it in json.load(sys.stdin)], sys.stdout)
"""
CHECKER = """
import json, sys
from click.testing import CliRunner
from qboard.cli import main
results = [CliRunner().invoke(main, it, catch_exceptions=False) for it in json.load(sys.stdin)]
json.dump([(result.exit_code, result.output[-1000:]) for result in results], sys.stdout)
"""


def sparse(path, size, start=b""):
    with path.open("wb") as file:
        file.write(start)
        file.truncate(size)


def tar_that_claims(path, size):
    member = tarfile.TarInfo("zeros")
    member.size = size
    path.write_bytes(gzip.compress(member.tobuf() + bytes(2**20)))


def zip_of_many(path):
    with zipfile.ZipFile(path, "w") as archive:
        for number in range(limits.MAX_CODE_FILES + 1):
            archive.writestr(str(number), "")


# The experiment file's further keys, a maker of the file `named`, and the words of the refusal.
CASES = {
    "aliases": (f"params:\n  a0: &a0 x\n{ALIASES}", None, "aliases"),
    "nesting": ("params: {a: " + "[" * 100_000, None, "levels deep"),
    "one value": ("setup: " + "x" * 10**6, None, "100,000 characters"),
    "tags": (f"tags: {list(range(10_000))}", None, "more than 50"),
    "parameters": (f"params: { {f'p{n}': 1 for n in range(5000)} }", None, "1,000"),
    "grid": (f"search:\n  method: grid\n  space:\n{WIDE}", None, "100,000"),
    "budget": (f"search:\n  max_budget: {10**15}\n  space:\n{WIDE}", None, "100,000"),
    "attempts": ("retries: 1000", None, "at most 100"),
    "file": ("plan: named", lambda path: sparse(path, 2**32), "32 MB"),
    "runs": ("plan: named", lambda path: path.write_text("{}\n" * 10**6), "100,000"),
    "JSON nesting": ("plan: named", lambda path: path.write_text('{"a":' * 10**6), "named"),
    "R nesting": (
        "search: {space: named.R}",
        lambda path: path.with_suffix(".R").write_text("c(" * 10**5),
        "named.R",
    ),
}


def confined(commands, program=CHECKER):
    def limit():
        resource.setrlimit(resource.RLIMIT_AS, (MEMORY, MEMORY))
        resource.setrlimit(resource.RLIMIT_CPU, (CPU_SECONDS, CPU_SECONDS))

    done = subprocess.run(
        [sys.executable, "-c", program],
        input=json.dumps(commands),
        env={"OPENBLAS_NUM_THREADS": "1"},
        preexec_fn=limit,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr[-3000:]
    return json.loads(done.stdout)


@pytest.mark.slow
def test_each_limit_of_an_experiment_is_refused_by_name(tmp_path):
    for name, (keys, make, _) in CASES.items():
        (tmp_path / name).mkdir()
        (tmp_path / name / "experiment.yaml").write_text(HEAD + keys)
        if make:
            make(tmp_path / name / "named")
    results = confined([["check", str(tmp_path / name / "experiment.yaml")] for name in CASES])
    outcomes = zip(CASES.items(), results, strict=True)
    wrong = {name: it for (name, case), it in outcomes if it[0] != 2 or case[2] not in it[1]}
    assert wrong == {}


@pytest.mark.slow
def test_each_limit_of_an_upload_is_refused_by_name(tmp_path):
    (tmp_path / "folder").mkdir()
    sparse(tmp_path / "folder/data", 2**32)
    tar_that_claims(tmp_path / "big.tar.gz", 2**40)
    zip_of_many(tmp_path / "many.zip")
    paths = [str(tmp_path / name) for name in ("folder", "big.tar.gz", "many.zip")]
    folder, big, many = confined(paths, PACKER)
    assert ("512 MB" in folder, "512 MB" in big, "50,000" in many) == (True, True, True), (
        big,
        many,
    )


def test_a_form_past_the_limit_is_refused_before_it_is_read(client, owner):
    client.force_login(owner, "django.contrib.auth.backends.ModelBackend")
    reply = client.post("/experiments/new/", {"name": "a"}, CONTENT_LENGTH=str(2**31))
    assert (reply.status_code, "too large" in reply.text) == (400, True)


@pytest.mark.slow
def test_a_line_larger_than_memory_is_passed_over(tmp_path):
    sparse(log := tmp_path / "log", MEMORY + 2**20, b"step 1 loss=0.5\n")
    with log.open("ab") as file:
        file.write(b"\nstep 2 loss=0.25\n")
    ((code, output),) = confined([["read-log", "--json", str(log)]])
    assert (code, '"value": 0.5' in output, '"value": 0.25' in output) == (0, True, True)
