"""A cluster's environments: modules, conda, a virtual environment and a container."""

import subprocess
import sys

import pytest

from clusters.models import Environment
from experiments.queries import evidence
from tests.cast import logs


def default(cluster, **fields):
    Environment.objects.create(cluster=cluster, name="site", is_default=True, **fields)


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    path.chmod(0o755)


def output(experiment):
    run = experiment.runs.get()
    assert run.state == "succeeded", run.message
    return logs(run)


@pytest.mark.service
@pytest.mark.slow
def test_modules_load_in_order_and_a_missing_one_fails_the_run_by_name(
    submit, drive, connect, slurm
):
    for name in ("zlib/1", "cuda/10.1", "own/2"):
        write(slurm.cluster.modulefiles / name, f"#%Module\nappend-path LOADED {name}\n")
    default(connect(slurm).cluster, modules="zlib/1\ncuda/10.1")
    two_nodes = {"cluster": "slurm", "launcher": "srun", "resources": {"nodes": 2}}
    good = submit("echo $LOADED", modules=["own/2"], **two_nodes)
    bad = submit("echo $LOADED", modules=["cuda/99", "own/2"], **two_nodes)
    drive()
    assert output(good) == ["zlib/1:cuda/10.1:own/2\n"] * 2
    run = bad.runs.get()
    assert (run.state, run.reason, logs(run)) == ("failed", "module", [])
    assert run.message.startswith("Module cuda/99 could not be loaded.")
    [finding] = evidence.findings(run)
    assert finding.code == "missing_module"
    assert "cuda/99" in finding.evidence


def test_a_virtual_environment_gives_the_ranks_its_python(submit, drive, account, tmp_path):
    venv = tmp_path / "my venv"
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", venv], check=True)
    default(account.cluster, venv=f"{venv}/")
    experiment = submit("python -c 'import sys; print(sys.prefix)'")
    drive()
    assert output(experiment) == [f"{venv}\n"]


def test_a_conda_prefix_needs_no_conda(submit, drive, account, tmp_path, monkeypatch):
    monkeypatch.setenv("CONDA_EXE", "/no/conda")
    prefix = tmp_path / "my env"
    write(prefix / "bin/tool", '#!/bin/sh\necho "$CONDA_PREFIX $FROM_HOOK"\n')
    write(prefix / "etc/conda/activate.d/tool.sh", "export FROM_HOOK=yes; false\n")
    default(account.cluster, conda=str(prefix))
    experiment = submit("tool")
    drive()
    assert output(experiment) == [f"{prefix} yes\n"]


def test_an_environment_that_is_not_there_fails_the_run_by_name(
    submit, drive, account, monkeypatch
):
    monkeypatch.setenv("CONDA_EXE", "/no/conda")
    cases = [("venv", "/no/venv"), ("conda", "/no/prefix"), ("container", "/no/image.sif")]
    for field, where in cases:
        Environment.objects.create(cluster=account.cluster, name=field, **{field: where})
    experiments = [submit("echo ran", environment=field) for field, _ in cases]
    drive()
    for experiment, (_, where) in zip(experiments, cases, strict=True):
        run = experiment.runs.get()
        assert (run.state, run.reason, logs(run)) == ("failed", "setup", [])
        assert where in run.message


def test_each_rank_runs_in_the_container(submit, drive, account, tmp_path):
    """A stand-in shows Apptainer's arguments, as it needs namespaces that a test may not get."""
    write(tmp_path / "bin/apptainer", '#!/bin/bash\nprintf "%s|" "${@:1:5}"; exec "${@:6}"\n')
    image = tmp_path / "my image.sif"
    image.touch()
    default(account.cluster, container=str(image), setup=f"PATH={tmp_path}/bin:$PATH")
    experiment = submit("echo $QBOARD_RANK", resources={"ranks_per_node": 2, "gpus_per_node": 2})
    drive()
    experiment.refresh_from_db()
    assert output(experiment) == [
        f"exec|--nv|--bind|{experiment.directory}|{image}|{rank}\n" for rank in (0, 1)
    ]
