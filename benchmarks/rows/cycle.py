"""One sync cycle over SSH, with thousands of live jobs."""

from collections.abc import Iterator

from benchmarks.harness import pbs
from benchmarks.harness.bench import Bench
from benchmarks.harness.cluster import Cluster
from benchmarks.harness.results import Result, scaling, seconds, under
from benchmarks.harness.separate_portal import call, own_portal
from tests.services.sshd import Sshd

JOBS, WRITING, WAITING = 2000, 200, 1000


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
    yield from _quiet_ticks(bench)


def _quiet_ticks(bench: Bench) -> Iterator[Result]:
    with own_portal(bench) as portal, Sshd() as sshd:
        pbs.install_behind(sshd)
        sshd.authorize(call(portal, "account", Cluster.fields(sshd), sshd.user))
        call(portal, "with_files", "ssh", 10, f"{sshd.home}/runs")
        none, many = (call(portal, "tick_costs", "ssh", count) for count in (0, WAITING))
    work = f"a quiet cycle with {WAITING:,} waiting experiments"
    ours, based = many["statements"], f"none: {none['statements']}"
    yield Result(f"{work}: statements", str(ours), based, "", "at most 3", ours <= 3)
    yield scaling(f"{work}: CPU time", many["seconds"], "none", none["seconds"], 1.5)
    costs = [f"{seconds(it['control seconds'])}, {it['control statements']}" for it in (many, none)]
    yield Result("a control pass with them: CPU time, statements", costs[0], f"none: {costs[1]}")
