"""Each launcher for real, from the portal over SSH to two nodes of the test Slurm."""

from pathlib import Path

import pytest

from clusters.models import Environment
from experiments.metrics import store
from experiments.queries import evidence
from tests.cast import logs
from tests.clusters.launchers.calls import KABRE
from tests.services import program

pytestmark = [pytest.mark.service, pytest.mark.slow]

FILES = {
    "tools/greet": '#!/bin/sh\necho "$GREETING"\n',
    "model/where.py": """\
import os, socket, subprocess
rank = int(os.environ["QBOARD_RANK"])
print(rank, socket.gethostname(), subprocess.check_output(["greet"], text=True), end="")
print(f"step 1 loss={rank}.5")
""",
}
GREETING = 'it\'s "$HOME", a=b'


@pytest.fixture
def cluster(connect, slurm):
    program("mpirun", "openmpi-bin")
    return connect(slurm).cluster


@pytest.mark.parametrize(
    ("launcher", "flags", "from_conda", "cpus"),
    [
        pytest.param("srun", [], False, 2, id="srun"),
        pytest.param("mpirun", [], False, 1, id="open-mpi"),
        pytest.param("mpirun", [], True, 2, id="mpich"),
        pytest.param("mpirun", ["-launcher", "ssh"], True, 1, id="mpich-over-ssh"),
        pytest.param("torchrun", [], True, 2, id="torchrun"),
    ],
)
def test_each_rank_has_its_number_its_host_and_the_environment(
    request, submit, drive, cluster, launcher, flags, from_conda, cpus
):
    if "ssh" in flags:
        request.getfixturevalue("test_cluster").allow_ssh_between_nodes()
    if from_conda:
        prefix = request.getfixturevalue("horovod")
        Environment.objects.create(cluster=cluster, name="c", is_default=True, conda=str(prefix))
    experiment = submit(
        "python3 -m model.where",
        FILES,
        cluster="slurm",
        launcher=launcher,
        launcher_args=flags,
        resources={"nodes": 2, "ranks_per_node": 2, "cpus_per_rank": cpus},
        setup="mkdir bin && install tools/greet bin && PATH=$PWD/bin:$PATH",
        env={"GREETING": GREETING},
    )
    drive()
    run = experiment.runs.get()
    assert run.state == "succeeded", run.message
    hosts = list(enumerate(["n1", "n1", "n2", "n2"]))
    assert [log.splitlines()[0] for log in logs(run)] == [
        f"{rank} {host} {GREETING}" for rank, host in hosts
    ]
    assert [(s.source, s.node, s.last) for s in store.visible([run.pk]).order_by("rank")] == [
        (f"{host}/rank-{rank}", host, rank + 0.5) for rank, host in hosts
    ]
    assert evidence.findings(run) == []


def test_kabres_flags_run_an_mpi_program_on_two_nodes(submit, drive, cluster):
    program("mpicc", "libopenmpi-dev")
    Environment.objects.create(cluster=cluster, name="kabre", launcher_args={"mpirun": KABRE})
    experiment = submit(
        './allreduce && echo "$NCCL_DEBUG $OMPI_MCA_pml $OMPI_MCA_btl"',
        {"allreduce.c": Path(__file__).with_name("allreduce.c").read_text()},
        cluster="slurm",
        environment="kabre",
        setup="mpicc -o allreduce allreduce.c",
        launcher="mpirun",
        resources={"nodes": 2},
    )
    drive()
    run = experiment.runs.get()
    assert run.state == "succeeded", run.message
    assert logs(run) == [
        "rank 0 of 2, sum 3, on n1\nINFO ob1 ^openib\n",
        "rank 1 of 2, sum 3, on n2\nINFO ob1 ^openib\n",
    ]
    assert evidence.findings(run) == []
