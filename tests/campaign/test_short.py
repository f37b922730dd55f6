"""Each kind of fault once, on a cluster of its own."""

import os
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest

from tests.services import program
from tests.services.cluster import check_machine
from tests.services.postgres import Postgres


@pytest.mark.service
@pytest.mark.slow
@pytest.mark.timeout(900)
def test_no_run_is_lost_or_run_twice_under_every_kind_of_fault():
    check_machine()
    Postgres()  # skips if it is not installed
    for name in ("slurmctld", "slurmd", "redis-server"):
        program(name, name)
    options = ["--runs", "30", "--faults", "1", "--haste", "5"]
    # With no search, so that no worker loads SciPy. test_checks.py runs one.
    options += ["--work", "plan", "array", "attach", "import", "repeats", "steps", "held-steps"]
    campaign = subprocess.Popen(
        [sys.executable, "-m", "tests.campaign", *options],
        cwd=Path(__file__).parents[2],
        process_group=0,
    )
    try:
        assert campaign.wait() == 0, "Its report is in the captured output."
    finally:
        with suppress(ProcessLookupError):
            os.killpg(campaign.pid, signal.SIGKILL)
