"""Run a portal and a cluster under faults, and check what became of every run."""

import argparse
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.campaign.guards import GUARDS
from tests.campaign.schedulers import SCHEDULERS

WORK = ["plan", "script", "array", "attach", "import", "repeats", "search", "steps", "held-steps"]

# Its own mounts, loopback and processes: it can reach nothing else, and nothing outlives it.
_UNSHARE = [
    "unshare",
    "--mount",
    "--net",
    "--ipc",
    "--pid",
    "--fork",
    "--kill-child",
    "--mount-proc",
]
_FIRST_PROCESS = ["bash", "-c", 'PATH=$PATH:/usr/sbin:/sbin; ip link set lo up && "$@"; exit', "-"]


def share(text):
    if not 0 <= float(text) <= 0.9:
        raise ValueError(text)
    return float(text)


def options():
    parser = argparse.ArgumentParser("python -m tests.campaign", description=__doc__)
    add = parser.add_argument
    add("--seed", type=int, default=1, help="fixes the runs and the order of faults, not timing")
    add("--scheduler", choices=SCHEDULERS, default="slurm")
    add("--packed", type=share, default=0.25, metavar="SHARE", help="of the runs, from 0 to 0.9")
    add("--work", nargs="+", choices=WORK, default=WORK, help="these kinds, besides packed plans")
    add("--runs", type=int, default=1000, help="at least so many")
    add("--faults", type=int, default=200, help="at least so many, and each kind at least once")
    add("--only", nargs="+", metavar="FAULT", help="these kinds alone")
    add("--haste", type=int, default=2, help="divides the portal's lease and its other waits")
    add("--without", choices=GUARDS, help="turn a guard off, to see the check fail")
    add("--keep", type=Path, metavar="DIR", help="copy the logs, ledgers and job files there")
    add("--tally", type=Path, metavar="FILE", help="add up the parts of a long campaign there")
    add("--scratch", type=Path, help=argparse.SUPPRESS)
    return parser.parse_args()


def main():
    chosen = options()
    if chosen.scratch:
        from tests.campaign.testbed import Testbed

        with Testbed(chosen) as testbed:
            from tests.campaign import runner  # needs the testbed's database

            return runner.run_campaign(testbed)
    if os.geteuid() != 0:
        return "The campaign needs root, for its namespaces."
    with tempfile.TemporaryDirectory(prefix="qboard-campaign-", dir="/var/tmp") as scratch:
        again = [sys.executable, "-um", "tests.campaign", *sys.argv[1:], "--scratch", scratch]
        return subprocess.call([*_UNSHARE, *_FIRST_PROCESS, *again])


sys.exit(main())
