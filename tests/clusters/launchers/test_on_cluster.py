"""Launchers for real, inside a job on two nodes. The engine's tests run the rest on Slurm."""

from contextlib import closing
from dataclasses import replace
from pathlib import Path

import pytest

from clusters.launchers import Launch
from clusters.resources import Resources
from tests.clusters.launchers.calls import as_rank, call
from tests.clusters.schedulers.sites import over_ssh
from tests.services import program

pytestmark = [pytest.mark.service, pytest.mark.slow]


@pytest.fixture
def site(request, tmp_path):
    program("mpirun", "openmpi-bin")
    with closing(over_ssh(request.getfixturevalue(request.param), tmp_path)) as site:
        yield site


def on(*schedulers):
    return pytest.mark.parametrize("site", schedulers, indirect=True)


def run(site, name, command, *, job, run=None, hosts=None, prefix=None):
    """Launch inside a job of the shape `job`. `run` and `hosts` give the run a part of it."""
    launch = Launch(replace(Resources(**job), **(run or {})), site.scheduler)
    sent = site.submit(
        f"export QBOARD_HOSTFILE=$PWD/hosts PATH={f'{prefix}/bin:' if prefix else ''}$PATH\n"
        f"{{ {f'echo {hosts}' if hosts else site.adapter.hosts_command}; }} >hosts\n"
        f"(\n{call(name, launch, *command)}\n)\n"
        "echo $? >code",
        **job,
    )
    return int(site.read(sent, "code")), site.log(sent), Path(sent.directory)


def placement(site, name, **arguments):
    """The host of each rank, as a position in the host file."""
    report = as_rank(name, 'echo "$(hostname)" >"rank.$rank"')
    code, log, directory = run(site, name, report, **arguments)
    assert code == 0, log
    hosts = (directory / "hosts").read_text().split()
    files = sorted(directory.glob("rank.*"))
    assert [file.suffix for file in files] == [f".{rank}" for rank in range(len(files))]
    return [hosts.index(file.read_text().strip()) for file in files]


@pytest.mark.parametrize(
    ("site", "name", "from_conda", "cpus"),
    [
        ("gridengine", "mpirun", False, 1),
        ("gridengine", "mpirun", False, 2),
        ("gridengine", "mpirun", True, 2),
        ("gridengine", "torchrun", True, 1),
    ],
    indirect=["site"],
)
def test_each_node_gets_its_ranks_and_each_rank_knows_its_number(
    request, site, name, from_conda, cpus
):
    prefix = request.getfixturevalue("horovod") if from_conda else None
    job = {"nodes": 2, "ranks_per_node": 2, "cpus_per_rank": cpus}
    assert placement(site, name, job=job, prefix=prefix) == [0, 0, 1, 1]


@on("slurm")
@pytest.mark.parametrize(
    ("name", "from_conda"), [("srun", False), ("mpirun", False), ("mpirun", True)]
)
def test_a_run_in_a_packed_job_stays_on_its_own_hosts(request, site, name, from_conda):
    prefix = request.getfixturevalue("horovod") if from_conda else None
    job = {"nodes": 2, "ranks_per_node": 2}
    assert placement(site, name, job=job, run={"nodes": 1}, hosts="n2", prefix=prefix) == [0, 0]


@on("slurm")
def test_torchrun_needs_no_second_host(site, horovod):
    assert placement(site, "torchrun", job={"ranks_per_node": 2}, prefix=horovod) == [0, 0]


@pytest.mark.parametrize(
    ("site", "name", "from_conda"),
    [("slurm", "srun", False), ("slurm", "mpirun", False), ("gridengine", "torchrun", True)],
    indirect=["site"],
)
def test_a_failing_rank_fails_the_launch_without_waiting_for_the_others(
    request, site, name, from_conda
):
    prefix = request.getfixturevalue("horovod") if from_conda else None
    command = as_rank(name, '[ "$rank" = 1 ] && exit 3; exec sleep 1000')
    code, log, _ = run(site, name, command, job={"nodes": 2}, prefix=prefix)
    assert code != 0, log
