"""The client and the command, in a repository whose packages have the names of ours."""

import os
import subprocess
import sys

import pytest

from experiments.models import Experiment
from qboard.isolation import PACKAGES
from tests.services.portal import QBOARD

pytestmark = pytest.mark.slow

LAYOUTS = {
    "package": ["{}/__init__.py", "{}/spec.py"],
    "folder": ["{}/spec.py"],
    "module": ["{}.py"],
}
SCRIPT = """
import importlib, pkgutil, sys

def import_own():
    for name in {own}:
        assert importlib.import_module(name).OWNER == "user", name

{before}
import qboard
for module in pkgutil.iter_modules(qboard.__path__):
    importlib.import_module("qboard." + module.name)
with qboard.Client() as client:
    client.submit("a.yaml", {{"launcher": "mpirun", "metrics.patterns": ["(?P<loss>[0-9]+)"]}})
import_own()
"""


def write_packages(folder, layout):
    for name in PACKAGES:
        for pattern in LAYOUTS[layout]:
            path = folder / pattern.format(name)
            path.parent.mkdir(exist_ok=True)
            path.write_text("OWNER = 'user'\n")


@pytest.mark.parametrize(
    ("layout", "before"),
    [("package", "import_own()"), ("package", ""), ("folder", "import_own()"), ("module", "")],
)
def test_the_client_submits_and_the_users_packages_stay_theirs(web, file, layout, before):
    write_packages(file.parent, layout)
    own = [name if layout == "module" else f"{name}.spec" for name in PACKAGES]
    (file.parent / "go.py").write_text(SCRIPT.format(own=own, before=before))
    subprocess.run([sys.executable, "go.py"], cwd=file.parent, check=True)
    assert Experiment.objects.get().name == "a"


@pytest.mark.parametrize("layout", ["package", "folder"])
def test_commands_work_with_the_users_packages_on_the_path(tmp_path, layout):
    write_packages(tmp_path, layout)
    (tmp_path / "a.yaml").write_text("name: a\ncluster: b\ncommand: ls\n")
    env = {"PATH": os.environ["PATH"], "PYTHONPATH": ".", "QBOARD_HOME": str(tmp_path / "home")}

    def qboard(*words):
        return subprocess.check_output([QBOARD, *words], cwd=tmp_path, env=env, text=True)

    assert "1 run" in qboard("check", "a.yaml")
    assert "slurm" in qboard("preset", "list")
