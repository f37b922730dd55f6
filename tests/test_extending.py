"""A new scheduler, launcher or search method is one file and one line, in a copy of the source."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent

SCHEDULER = """
from clusters.schedulers.torque import Torque

class Toy(Torque):
    name = "toy"
    remote_shell = "toysh"
    mpi_integration = None
"""
LAUNCHER = """
from clusters.launchers.base import Launcher

class Toy(Launcher):
    name = "toy"
    rank_variables = ("TOY_RANK",)

    def command(self, launch):
        return f'toyrun {launch.resources.ranks} "$@"'
"""
METHOD = """
def propose(study):
    yield {"x": 0.25}
"""
USE = """
import django
django.setup()
from django.core.management import call_command
from clusters import launchers, presets
from clusters.resources import Resources
from experiments.planning import planned_runs
from experiments.spec import parse

call_command("makemigrations", "clusters", check=True, dry_run=True)
call_command("migrate", "clusters", verbosity=0)
cluster = presets.load(b"{name: a, host: b, scheduler: toy}")
launch = launchers.Launch(Resources(nodes=2), cluster.scheduler)
assert "toysh " in launchers.get("torchrun").command(launch)
assert "mpirun -np 2 --host" in launchers.get("mpirun").command(launch)

search = {"method": "toy", "space": {"x": {"type": "float", "low": 0, "high": 1}}}
spec = parse(dict(name="a", cluster="a", command="ls {{x}}", launcher="toy", search=search))
assert launchers.get(spec.launcher).command(launch) == 'toyrun 2 "$@"'
assert planned_runs(spec)[0].params == {"x": 0.25}
"""


@pytest.mark.slow
def test_each_is_one_file_and_one_line(tmp_path):
    for package in ("clusters", "experiments"):
        shutil.copytree(ROOT / package, tmp_path / package)

    def add(package, source, table_file, table, value):
        (tmp_path / package / "toy.py").write_text(source)
        path, start = tmp_path / table_file, f"\n{table} = {{\n"
        path.write_text(path.read_text().replace(start, f'{start}    "toy": {value},\n'))

    add("clusters/schedulers", SCHEDULER, "clusters/schedulers/__init__.py", "_CLASSES", '"Toy"')
    add("clusters/launchers", LAUNCHER, "clusters/launchers/__init__.py", "_CLASSES", '"Toy"')
    add(
        "experiments/search", METHOD, "experiments/spec/search.py", "METHODS", "SearchMethod(False)"
    )
    env = {
        "PATH": os.environ["PATH"],
        "QBOARD_HOME": str(tmp_path),
        "DJANGO_SETTINGS_MODULE": "portal.settings",
    }
    subprocess.run([sys.executable, "-c", USE], cwd=tmp_path, env=env, check=True)
