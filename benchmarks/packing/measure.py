"""Packing on the test cluster's real Slurm, through a real `qboard serve` with default intervals.

    .venv/bin/python -m benchmarks.packing.measure    # as root, like the cluster tests

Each run notes its own start and end, so both sides are timed by the same clock and means.
"""

import argparse
import json
import os
import statistics
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

from tests.services import wait_for
from tests.services.cluster import CPUS, Cluster
from tests.services.portal import Portal
from tests.services.slurm import Slurm

SLOTS = CPUS * len(Cluster.nodes)
PATIENCE = 900


@dataclass(frozen=True)
class Timing:
    submitted: float
    runs: list[tuple[float, float]]  # start and end

    @property
    def seconds(self) -> float:
        return max(end for _, end in self.runs) - self.submitted


class Bench:
    def __init__(self, cluster: Cluster, portal: Portal) -> None:
        self.cluster, self.portal = cluster, portal
        self.ledger = cluster.workdir / "ledger"
        fields = {
            "name": "slurm",
            "scheduler": "slurm",
            "host": "127.0.0.1",
            "port": cluster.port,
            "host_keys": "\n".join(cluster.host_keys),
            "workdir": f"{cluster.workdir}/qboard",
        }
        key = portal.python(f"""
            from clusters.connections.accounts import create_account
            site = Cluster.objects.create(**{fields!r})
            print(create_account(User.objects.get(), site, {cluster.user!r}).public_key)
        """)
        cluster.authorize(key)

    def array(self, count: int) -> Timing:
        script = self.cluster.workdir / "array.sh"
        script.write_text(f"#!/bin/bash\n{self._command('true')}\n")
        submitted = time.time()
        self.cluster.run(f"sbatch --array=1-{count} --time=1 --output=array-%a.log {script}")
        return self._timing(submitted, count)

    def packed(self, count: int, work: str) -> Timing:
        document = {
            "name": "benchmark",
            "cluster": "slurm",
            "command": self._command(work),
            "plan": [{"id": f"r{number}"} for number in range(count)],
            "resources": {"walltime": "1m"},
            "pack": {"nodes": len(Cluster.nodes), "runs_per_node": CPUS, "walltime": "30m"},
        }
        file = self.portal.home / "benchmark.json"
        file.write_text(json.dumps(document))
        submitted = time.time()
        made = json.loads(self.portal.qboard("submit", file, "--json", check=True).stdout)
        timing = self._timing(submitted, count)
        path = f"experiments/{made['id']}/"
        wait_for(lambda: self.portal.get(path)["finished"], "the portal", PATIENCE, pause=1)
        if (state := self.portal.get(path)["state"]) != "succeeded":
            raise SystemExit(f"The experiment's state is {state}.")
        return timing

    def slot_use(self, timing: Timing) -> float:
        """The share of slot time that runs' own commands took, up to the job's last claim."""
        journal = max(self.cluster.workdir.glob("qboard/*/jobs/*/journal"), key=os.path.getmtime)
        lines = [line.split() for line in journal.read_text().split("\n")[:-1]]
        start = float(lines[0][1])
        last_claim = max(float(line[3]) for line in lines if line[0] == "begin")
        busy = sum(max(min(end, last_claim) - began, 0) for began, end in timing.runs)
        return busy / (SLOTS * (last_claim - start))

    def _command(self, work: str) -> str:
        return f'began=$EPOCHREALTIME; {work}; echo "$began $EPOCHREALTIME" >>{self.ledger}'

    def _timing(self, submitted: float, count: int) -> Timing:
        def lines() -> list[str]:
            return self.ledger.read_text().splitlines() if self.ledger.exists() else []

        wait_for(lambda: len(lines()) >= count, "the runs", PATIENCE, pause=1)
        wait_for(lambda: not self.cluster.admin("squeue -h").stdout, "Slurm", PATIENCE, pause=1)
        runs = [(float(began), float(end)) for began, end in map(str.split, lines())]
        self.ledger.unlink()
        if len(runs) != count:
            raise SystemExit(f"{count} runs were executed {len(runs)} times.")
        return Timing(submitted, runs)


def report(what: str) -> None:
    print(f"{what} (load {os.getloadavg()[0]:.1f})", flush=True)


def measure(bench: Bench, options: argparse.Namespace) -> None:
    bench.packed(1, "true")  # opens the connection, as in a portal that is in use
    pairs = []
    for _ in range(options.repeats):
        pairs.append(
            (bench.array(options.runs).seconds, bench.packed(options.runs, "true").seconds)
        )
        report("array {:.1f} s, packed {:.1f} s".format(*pairs[-1]))
    if pairs:
        array, packed = map(statistics.median, zip(*pairs, strict=True))
        report(f"{options.runs} trivial runs, median: array {array:.1f} s, packed {packed:.1f} s")
    if options.rounds:
        use = bench.slot_use(bench.packed(SLOTS * options.rounds, "sleep 10"))
        report(f"{SLOTS * options.rounds} runs of 10 s on {SLOTS} slots: {use:.1%} busy")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=500)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--rounds", type=int, default=6, help="10-second runs for each slot")
    options = parser.parse_args()
    with Cluster() as cluster, tempfile.TemporaryDirectory() as home:
        Slurm(cluster)
        portal = Portal(Path(home))
        try:
            measure(Bench(cluster, portal.start()), options)
        finally:
            portal.stop()


if __name__ == "__main__":
    main()
