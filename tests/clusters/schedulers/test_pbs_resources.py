import pytest

from clusters.resources import ResourceError
from clusters.schedulers import get
from clusters.schedulers.scripts.pbs import PbsDialect
from tests.clusters.schedulers.recordings import request

BIG = {"nodes": 2, "ranks_per_node": 4, "cpus_per_rank": 2, "gpus_per_node": 4, "memory_mb": 8001}
CHUNK = "ncpus=1:mpiprocs=1:ompthreads=1"


def resource_lists(scheduler, **arguments):
    lines = get(scheduler).directives(request(**arguments))
    return " ".join(line.removeprefix("#PBS -l ") for line in lines if line.startswith("#PBS -l "))


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ({}, f"select=1:{CHUNK} place=scatter"),
        (BIG, "select=2:ncpus=8:mpiprocs=4:ompthreads=2:ngpus=4:mem=8001mb place=scatter"),
        (
            {"nodes": 2, "hosts": ("a", "b")},
            f"select=1:host=a:{CHUNK}+1:host=b:{CHUNK} place=scatter",
        ),
        (
            {"gpus_per_node": 1, "options": {"gpu_resource": "gpu", "place": "scatter:excl"}},
            f"select=1:{CHUNK}:gpu=1 place=scatter:excl",
        ),
        (
            {"gpus_per_node": 1, "options": {"gpu_resource": "none", "place": "none"}},
            f"select=1:{CHUNK}",
        ),
        (
            {"options": {"chunk_resources": "system=polaris"}},
            f"select=1:{CHUNK}:system=polaris place=scatter",
        ),
    ],
)
def test_pbspro_asks_for_one_chunk_on_each_node(arguments, expected):
    assert resource_lists("pbspro", **arguments) == expected


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ({}, "nodes=1:ppn=1"),
        (BIG, "nodes=2:ppn=8:gpus=4 mem=16002mb"),
        (BIG | {"options": {"memory_resource": "pmem"}}, "nodes=2:ppn=8:gpus=4 pmem=1001mb"),
        (BIG | {"options": {"memory_resource": "none", "gpu_resource": "none"}}, "nodes=2:ppn=8"),
        ({"options": {"node_properties": "ib:k40"}}, "nodes=1:ppn=1:ib:k40"),
        (
            {
                "nodes": 2,
                "hosts": ("tule-01", "tule-02"),
                "gpus_per_node": 4,
                "options": {"gpu_resource": "ppn"},
            },
            "nodes=tule-01:ppn=4+tule-02:ppn=4",
        ),
    ],
)
def test_torque_asks_for_nodes_and_their_cores(arguments, expected):
    assert resource_lists("torque", **arguments) == expected


@pytest.mark.parametrize(("flag", "other"), [("-A", "-P"), ("-P", "-A")])
def test_pbspro_charges_with_the_sites_flag_and_passes_on_the_other(flag, other):
    options = {"allocation_flag": "-P"} if flag == "-P" else {}

    def charged(directive):
        job = request(allocation="ab12", directives=(directive,), options=options)
        return [it for it in get("pbspro").directives(job) if it[5:7] in ("-A", "-P")]

    assert charged(f"{other} x") == [f"#PBS {flag} ab12", f"#PBS {other} x"]
    with pytest.raises(ResourceError, match="allocation sets that"):
        charged(f"{flag} x")
    header = PbsDialect().read(f"#PBS {flag} ab12\n#PBS {other} x\ntrue", options)
    assert (header.allocation, [it.typed for it in header.passed]) == ("ab12", [f"{other} x"])
