"""One sync cycle over SSH, with thousands of live jobs."""

from collections.abc import Iterator

from benchmarks.harness import pbs
from benchmarks.harness.bench import Bench
from benchmarks.harness.cluster import Cluster
from benchmarks.harness.results import Result, under
from benchmarks.harness.separate_portal import call, own_portal
from tests.services.sshd import Sshd

JOBS, WRITING = 2000, 200


def measure(bench: Bench) -> Iterator[Result]:
    with own_portal(bench) as portal, Sshd() as sshd:
        programs = pbs.install_behind(sshd)
        sshd.authorize(call(portal, "account", Cluster.fields(sshd), sshd.user))
        few = call(portal, "cycle_costs", "ssh", 2, 2, f"{sshd.home}/few")
        before = len(pbs.calls(programs, "qstat"))
        many = call(portal, "cycle_costs", "ssh", JOBS - 2, WRITING, f"{sshd.home}/many")
        queries = (len(pbs.calls(programs, "qstat")) - before) / many["cycles"]
    work, ours, based = f"a cycle with {JOBS:,} jobs", many["commands"], few["commands"]
    yield Result(f"{work}: status queries", f"{queries:g}", target="1", met=queries == 1)
    yield Result(f"{work}: commands", str(ours), f"2 jobs: {based}", "", "equal", ours == based)
    yield under(f"{work}: CPU time, with new output of {WRITING}", many["seconds"], 2)
