"""The job scripts that the three site presets give. No site is contacted."""

import pytest
from django.contrib.auth.models import User

from clusters import presets
from clusters.connections import accounts
from clusters.transports.keys import generate_key
from experiments.services.submission import preview
from experiments.spec import SpecError

pytestmark = pytest.mark.django_db


def script_on(name, resources, **document):
    cluster = presets.load(presets.shipped(name), host="login.invalid")
    cluster.host_keys = generate_key()[1]
    cluster.save()
    for queue in cluster.queues.all():
        queue.name = queue.name.removeprefix("FILL-IN-")
        queue.save()
    user = User.objects.create_user("ada")
    accounts.create_account(user, cluster, "ada", allocation="vision" * cluster.needs_allocation)
    basics = {"name": "t", "cluster": name, "command": "python train.py", "resources": resources}
    return preview(user, basics | document).script


def prod(nodes, walltime):
    return {"queue": "prod", "nodes": nodes, "walltime": walltime}


def modules_of(script):
    return [line.split()[1] for line in script.splitlines() if "qboard_module " in line]


def test_kabre_gpu_nodes():
    hosts = ["tule-01.cnca", "tule-02.cnca"]
    resources = {"nodes": 2, "hosts": hosts, "ranks_per_node": 4, "gpus_per_node": 4}
    script = script_on("kabre", resources, launcher="mpirun")
    assert "#PBS -l nodes=tule-01.cnca:ppn=4+tule-02.cnca:ppn=4\n" in script
    assert modules_of(script) == [
        "cuda/10.1.105",
        "cudnn-9/7.0.4",
        "intelpython/3.5",
        "hdf5/1.10.0-patch1",
        "openmpi/4.0.1",
        "gcc/7.2.0",
    ]
    assert (
        "mpirun -np 8 -bind-to none -map-by slot -x HOROVOD_MPI_THREADS_DISABLE=1 "
        "-x NCCL_DEBUG=INFO -x LD_LIBRARY_PATH -x PATH -mca pml ob1 -mca btl ^openib "
    ) in script.replace("'", "")
    assert " -H " not in script


def test_kabre_cpu_nodes_have_64_ranks_by_default():
    script = script_on("kabre", {"queue": "cpu"}, launcher="mpirun", environment="horovod-cpu")
    assert "#PBS -l nodes=1:ppn=64\n" in script
    assert modules_of(script) == ["intelpython/3.5", "hdf5/1.10.0-patch1", "openmpi/4.0.1"]


def test_theta():
    script = script_on("theta", {"nodes": 8, "walltime": "00:10:30"}, launcher="aprun")
    header = script.partition("\n\n")[0].splitlines()
    for flag in ("-q debug-cache-quad", "-A vision", "-n 8", "-t 11"):
        assert f"#COBALT {flag}" in header
    assert "aprun -b -n 8 -N 1" in script


def test_alcf():
    resources = {"nodes": 2, "ranks_per_node": 4, "gpus_per_node": 4}
    lines = script_on("alcf", resources, launcher="mpirun").splitlines()
    assert "#PBS -l select=2:ncpus=4:mpiprocs=4:ompthreads=1:ngpus=4" in lines
    for flag in ("-l place=scatter", "-l filesystems=home:eagle", "-A vision", "-q debug"):
        assert f"#PBS {flag}" in lines


def test_polaris_finds_an_experiments_modules_and_gives_a_large_job_a_day():
    script = script_on("alcf", prod(100, "24h"), launcher="mpirun", modules=["cudatoolkit"])
    assert script.index("module use /soft/modulefiles") < script.index("qboard_module cudatoolkit")
    assert "#PBS -l walltime=24:00:00" in script


@pytest.mark.parametrize(
    ("name", "resources", "document", "said"),
    [
        ("kabre", {"queue": "cpu", "ranks_per_node": 65}, {}, "allows 64 CPUs"),
        ("kabre", {}, {"launcher_args": ["-H", "tule-01.cnca:4"]}, "scheduler"),
        ("theta", {"nodes": 128}, {}, "Queue default"),
        ("alcf", {"queue": "prod", "nodes": 2}, {}, "at least 10 nodes"),
        ("alcf", prod(10, "4h"), {}, "allows 3 h on 10 nodes.* preemptable allows 72 h"),
        ("alcf", prod(24, "181m"), {}, "allows 3 h on 24 nodes.*No queue"),
        ("alcf", prod(25, "7h"), {}, "allows 6 h on 25 nodes"),
        ("alcf", prod(497, "1h"), {}, "allows 496 nodes"),
        ("alcf", {"nodes": 30, "walltime": "2h"}, {}, "Queue prod allows 496 nodes"),
        ("theta", {"queue": "default", "nodes": 256, "walltime": "7h"}, {}, "6 h on 256 nodes"),
    ],
)
def test_a_sites_limits_are_explained(name, resources, document, said):
    with pytest.raises(SpecError, match=said):
        script_on(name, resources, launcher="mpirun", **document)
