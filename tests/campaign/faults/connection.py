"""Faults between the portal and the login node. trap.sh holds those of a single command."""

import shutil
import time
from contextlib import suppress
from pathlib import Path

from experiments.models import Attempt
from tests.campaign.watching import ask, within

_NEVER_ARRIVE = ("cut-as-submit-begins", "submit-arrives-late")
_BANNER = r"""
echo seen >>~/banners
printf 'Submitted batch job 7\n42\n\033[1mQuota: 99%% \377\0\n12 /etc/motd\nno newline'
echo 'sbatch: error: maintenance on Friday' >&2
"""


def trap(name, stage, chance):
    """Returns the directory in which it sprang."""
    armed, sprung = stage.traps / "set" / name, stage.traps / "sprung" / name
    sprung.unlink(missing_ok=True)
    armed.touch()

    def place():
        return sprung.exists() and sprung.read_text().strip()

    if not within(90, place):
        with suppress(FileNotFoundError):
            armed.unlink()
            return None
    if (directory := within(30, place)) and name in _NEVER_ARRIVE:
        stage.truth.swallowed[Path(directory).name] += 1
    return directory


def late_submission(stage, chance):
    """sbatch times out, and its job turns up after the portal has sent another."""
    if not (directory := trap("submit-arrives-late", stage, chance)):
        return False
    job = Path(directory)
    attempts = Attempt.objects.filter(job__token=job.name, is_open=True)
    if not (attempt := ask(attempts.select_related("run").first)):
        return False
    with stage.truth.holding(f"{attempt.run.experiment_id}-{attempt.run.number}"):
        within(120, lambda: (job / "claim").is_symlink() or not attempts.exists())
        sent = stage.as_user(f"cd {job} && /usr/bin/sbatch --parsable job.sh")
        twin, name = sent.stdout.strip(), f"--name=qb-{job.name}"
        within(15, lambda: not twin or not stage.squeue(name, f"--jobs={twin}"), pause=1)
    return bool(twin)


def restart_sshd(stage, chance):
    if not within(90, stage.cluster.connections):
        return False
    time.sleep(chance.uniform(0, 2))
    cut = stage.cluster.connections()
    stage.cluster.stop_ssh()
    time.sleep(chance.uniform(1, 4))
    stage.cluster.start_ssh()
    return cut


def banner(stage, chance):
    home = stage.cluster.home
    files = [home / name for name in (".bashrc", ".bash_profile", ".bash_logout")]
    witness = home / "banners"
    witness.write_text("")
    shutil.chown(witness, stage.cluster.user)
    for file in files:
        file.write_text(_BANNER)
    seen = within(30, lambda: len(witness.read_text().split()) > 10)
    for file in files:
        file.write_text("")
    return seen
