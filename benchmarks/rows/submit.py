"""From a submission through the API until qsub runs, and the making of a very large plan."""

import statistics
import time
from collections.abc import Iterator
from pathlib import Path

from benchmarks.harness import gauges, pbs
from benchmarks.harness.bench import Bench
from benchmarks.harness.cluster import Cluster
from benchmarks.harness.results import Result, under
from benchmarks.harness.separate_portal import call, own_portal
from tests.services.portal import Portal
from tests.services.sshd import Sshd

PLAN = 10_000
DOCUMENT = {"name": "benchmark", "cluster": "ssh", "command": "train {{args}}"}


def measure(bench: Bench) -> Iterator[Result]:
    with own_portal(bench) as portal, Sshd() as sshd:
        programs = pbs.install_behind(sshd)
        sshd.authorize(call(portal, "account", Cluster.fields(sshd), sshd.user))
        portal.start()
        _, *kept = (_until_qsub(portal, programs) for _ in range(8))  # the first logs in
        yield under("from submitting to qsub, on a kept connection", statistics.median(kept), 1)
        plans = [_plan(portal) for _ in range(3)]
        yield under(f"creating a plan of {PLAN:,} runs", statistics.median(plans), 2)


def _until_qsub(portal: Portal, programs: Path) -> float:
    before, began = len(pbs.calls(programs, "qsub")), time.time()
    portal.api.post("experiments/", json=DOCUMENT).raise_for_status()
    (called,) = gauges.until(lambda: pbs.calls(programs, "qsub")[before:], "qsub")
    time.sleep(0.3)
    return called - began


def _plan(portal: Portal) -> float:
    plan = [
        {"lr": 1e-6 * n, "seed": n, "layers": n % 7, "dropout": 0.1, "optimizer": "adam"}
        for n in range(PLAN)
    ]
    document = DOCUMENT | {"plan": plan}
    took, answer = gauges.timed(lambda: portal.api.post("experiments/", json=document))
    made = portal.get("runs/", experiment=answer.raise_for_status().json()["id"])["count"]
    gauges.expect(made == PLAN, f"{PLAN} runs")
    return took
