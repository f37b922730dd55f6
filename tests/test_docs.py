"""The manual's commands, code and experiment files, run against a real portal."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

import psutil
import pytest
import yaml

from experiments.diagnosis.causes import CAUSES
from experiments.models.states import Reason
from experiments.spec import Spec, loads, parse
from experiments.spec.documents import with_files
from qboard import Client, cli
from tests.services import program
from tests.services.portal import QBOARD, Portal

ROOT = Path(__file__).parents[1]
PAGES = [*sorted(ROOT.glob("*.md")), *sorted(ROOT.glob("docs/*.md"))]
PACKAGES = ("qboard", "portal", "experiments", "clusters")

# Blocks that are not run here, by a piece of their text
NOT_HERE = {
    "make ": "the suite is what it runs, or it takes many minutes",
    "pip install .": "tests/test_package.py installs the package",
    "docker compose": "tests/portal/server/test_shared_service.py runs its commands",
    "postgres://": "tests/portal/backup/test_backup.py moves a portal to PostgreSQL",
    "qboard certify": "tests/qboard/test_certify.py runs it on Slurm",
    "qboard connect": "tests/qboard/test_connect.py connects to a real sshd",
    "qboard attach": "tests/qboard/test_attach.py runs it on a scheduler's recorded answers",
    "client.attach": "tests/qboard/test_attach.py calls it through the command",
    "examples/candle/": "tests/experiments/engine/test_candle.py submits both",
}
FILES = {
    "train.py": "print('loss=0.5')",
    "rates.csv": "lr\n0.1\n0.01\n",
    "train.sbatch": '#!/bin/bash\n#SBATCH --time=10\npython train.py "$@"\n',
    "md.log": "T=1 E=-3.5\n",
    "cfg-sys-1.sh": "export PROCS=${PROCS:-4}\nexport WALLTIME=00:10:00\n",
    "cfg-prm-1.sh": "PARAM_SET_FILE=examples/candle/space.R\n",
    "upf-1.txt": '{"id": "a", "epochs": 1}\n',
}
# What a reader has done before a block, by a piece of its text
BEFORE = {
    "qboard restore": 'mkdir new; cp "$QBOARD_HOME/encryption.key" new; export QBOARD_HOME=new',
    'os.environ["QBOARD_METRICS"]': "import json, os; step = loss = acc = 1",
}


def blocks(page, *languages):
    found = re.findall(r"^```(\w+)\n(.*?)^```$", page.read_text(), re.MULTILINE | re.DOTALL)
    texts = [text for language, text in found if language in languages]
    return [text for text in texts if not any(piece in text for piece in NOT_HERE)]


def script(page, *languages):
    lines = []
    for text in blocks(page, *languages):
        lines += [before for piece, before in BEFORE.items() if piece in text]
        lines.append(re.sub(r"(?m)^\$ ", "", text))
    return "\n".join(lines)


def pages_with(*languages):
    pages = [page for page in PAGES if blocks(page, *languages)]
    return pytest.mark.parametrize("page", pages, ids=lambda page: page.name)


@pytest.fixture(scope="module")
def portal(tmp_path_factory):
    portal = Portal(tmp_path_factory.mktemp("docs")).start()
    yield portal
    portal.stop()


@pytest.fixture
def folder(tmp_path):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    for name, text in FILES.items():
        (tmp_path / name).write_text(text)
    return tmp_path


@pytest.fixture
def run(portal, folder):
    variables = portal.env | {
        "PATH": f"{Path(QBOARD).parent}:{portal.env['PATH']}",
        "QBOARD_URL": portal.url,
        "QBOARD_TOKEN": (portal.home / "token").read_text().strip(),
        "QBOARD_METRICS": "metrics.jsonl",
        "no_proxy": "127.0.0.1",
    }

    def run(*command, cwd=folder):
        done = subprocess.run(command, cwd=cwd, env=variables, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    return run


def on_the_portal(test):
    return pytest.mark.slow(pytest.mark.xdist_group("docs")(test))


@on_the_portal
@pytest.mark.service
@pages_with("sh", "console")
def test_the_commands_run(page, run):
    for name in ("curl", "jq"):
        program(name, name)
    commands = script(page, "sh", "console").replace("--cluster hpc", "--cluster local")
    # The README's example is paced for watching.
    commands = commands.replace(
        "experiment.yaml --wait", "experiment.yaml --wait --set params.pause=0"
    )
    assert run("bash", "-euo", "pipefail", "-c", commands + "\necho end").endswith("end\n")


@on_the_portal
@pages_with("python")
def test_the_python_runs(page, run):
    assert run(sys.executable, "-c", script(page, "python") + "\nprint('end')").endswith("end\n")


@on_the_portal
@pages_with("yaml")
def test_whole_files_run_and_parts_of_files_are_valid(page, run, folder):
    for text in blocks(page, "yaml"):
        (folder / "file.yaml").write_text(text)
        keys = yaml.safe_load(text)
        if "scheduler" in keys:
            assert keys["name"] in run(QBOARD, "preset", "load", "file.yaml")
        elif keys.get("cluster") == "local":
            assert "succeeded" in run(QBOARD, "submit", "file.yaml", "--wait")
        else:
            part = {"search": dict(loads(text))} if "space" in keys else dict(loads(text))
            command = {} if "script" in keys else {"command": "train {{args}}"}
            document = {"name": "a", "cluster": "b"} | command | part
            with_files(document, folder)
            assert parse(document).name


@on_the_portal
def test_the_notebook_runs(run, folder):
    printed = run(sys.executable, "-c", EXECUTE, cwd=folder / "examples")
    assert "4 runs, at most 0.33 node-hours" in printed
    assert printed.count("succeeded") >= 4
    assert "100 steps, from" in printed
    assert len(list(folder.glob("examples/curves/**/*tfevents*"))) == 4
    assert not [it for it in psutil.process_iter(["cwd"]) if it.info["cwd"] == f"{folder}/examples"]


EXECUTE = """
import nbclient, nbformat
notebook = nbformat.read("notebook.ipynb", 4)
nbclient.execute(notebook)
print([cell.get("outputs") for cell in notebook.cells])
"""


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    prose = re.sub(r"(?s)```.*?```|`[^`\n]*`", "", page.read_text())
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            titles = re.findall(r"(?m)^#+ (.*)", target.read_text().lower())
            assert anchor in [re.sub(r"[^\w -]", "", it).replace(" ", "-") for it in titles], path


def quoted_in(*names):
    """What the pages set in backticks."""
    prose = re.sub(r"(?s)```.*?```", "", "".join((ROOT / name).read_text() for name in names))
    return set(re.findall(r"`([^`\n]+)`", prose))


def test_the_map_names_every_package():
    modules = [path for name in PACKAGES for path in (ROOT / name).rglob("__init__.py")]
    packages = {
        f"{it.parent.relative_to(ROOT)}/" for it in modules if it.parent.name != "migrations"
    }
    assert packages - quoted_in("docs/architecture.md") == set()


def test_the_paths_that_developers_are_given_exist():
    quoted = quoted_in("docs/architecture.md", "CONTRIBUTING.md")
    tops = tuple(f"{name}/" for name in (*PACKAGES, "tests", "benchmarks"))
    paths = [it for it in quoted if it.startswith(tops)]
    assert "experiments/engine/" in paths
    assert [it for it in paths if not (ROOT / it).exists()] == []


def test_the_readme_leads_to_every_page():
    linked = set(re.findall(r"\(docs/([\w-]+\.md)", (ROOT / "README.md").read_text()))
    assert linked == {page.name for page in ROOT.glob("docs/*.md")}


@pytest.mark.parametrize(
    ("page", "names"),
    [
        ("cli", cli.main.list_commands(None)),
        ("python", [name for name in vars(Client) if not name.startswith("_")]),
        ("experiments", list(Spec.model_fields)),
        ("runs", Reason.values),
        ("diagnoses", [cause.code for cause in CAUSES]),
    ],
    ids=["commands", "client methods", "keys", "reasons", "causes"],
)
def test_a_reference_page_is_complete(page, names):
    documented = {re.split(r"[ (]", it)[0] for it in quoted_in(f"docs/{page}.md")}
    assert set(names) - documented == set()
