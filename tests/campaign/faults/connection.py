"""Faults between the portal and the login node. trap.sh holds those of a single command."""

import shutil
import time
from contextlib import suppress
from pathlib import Path

from experiments.models import Attempt
from tests.campaign.database import retry_query, wait_up_to

_NEVER_ARRIVE = ("cut-as-submit-begins", "submit-arrives-late")
_BANNER = r"""
echo seen >>~/banners
printf 'Submitted batch job 7\n42\n\033[1mQuota: 99%% \377\0\n12 /etc/motd\nno newline'
echo 'sbatch: error: maintenance on Friday' >&2
"""


def trap(name, testbed, rng):
    """Arm a fault in trap.sh, and return the directory in which it was triggered."""
    armed, sprung = testbed.traps / "set" / name, testbed.traps / "sprung" / name
    sprung.unlink(missing_ok=True)
    armed.touch()

    def place():
        return sprung.exists() and sprung.read_text().strip()

    if not wait_up_to(90, place):
        with suppress(FileNotFoundError):
            armed.unlink()
            return None
    if (directory := wait_up_to(30, place)) and name in _NEVER_ARRIVE:
        testbed.truth.undelivered[Path(directory).name] += 1
    return directory


def late_submission(testbed, rng):
    """The submit command times out, and its job turns up after the portal has sent another."""
    if not (directory := trap("submit-arrives-late", testbed, rng)):
        return False
    job = Path(directory)
    attempts = Attempt.objects.filter(job__token=job.name, is_open=True)
    if not (attempt := retry_query(attempts.select_related("run").first)):
        return False
    with testbed.truth.holding(f"{attempt.run.experiment_id}-{attempt.run.number}"):
        wait_up_to(120, lambda: (job / "claim").is_symlink() or not attempts.exists())
        scheduler = testbed.scheduler
        duplicate = testbed.as_user(f"cd {job} && {scheduler.submit} job.sh").stdout.strip()
        listed = f"qb-{job.name}", duplicate
        wait_up_to(15, lambda: listed not in scheduler.jobs(), pause=1)
    return bool(duplicate)


def restart_sshd(testbed, rng):
    if not wait_up_to(90, testbed.cluster.connections):
        return False
    time.sleep(rng.uniform(0, 2))
    cut = testbed.cluster.connections()
    testbed.cluster.stop_ssh()
    time.sleep(rng.uniform(1, 4))
    testbed.cluster.start_ssh()
    return cut


def banner(testbed, rng):
    home = testbed.cluster.home
    files = [home / name for name in (".bashrc", ".bash_profile", ".bash_logout")]
    counter = home / "banners"
    counter.write_text("")
    shutil.chown(counter, testbed.cluster.user)
    for file in files:
        file.write_text(_BANNER)
    seen = wait_up_to(30, lambda: len(counter.read_text().split()) > 10)
    for file in files:
        file.write_text("")
    return seen
