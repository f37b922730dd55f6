"""Faults of the cluster's shared file system.

A mount on the login node alone shows the portal something else than the job sees, as NFS may.
"""

import os
import tempfile
import time
from contextlib import suppress
from pathlib import Path

from django.utils import timezone

from experiments.models import Stream
from tests.campaign.faults.victims import running
from tests.campaign.watching import within


def show_stale(share, stage, chance):
    """The login node sees only a share of what a file held, while the run goes on to its end."""
    with running(stage, chance) as victim:
        if not victim:
            return False
        run, execution, _ = victim
        read = Stream.objects.filter(attempt__run=run, kind=Stream.Kind.LINES, offset__gt=0)
        within(5, read.exists)
        journal = Path(run.experiment.directory, "jobs", execution.token, "journal")
        path = chance.choice([execution.metrics, execution.metrics, journal])
        with tempfile.NamedTemporaryFile(dir=stage.options.scratch) as copy:
            data = path.read_bytes()
            Path(copy.name).write_bytes(data[: int(len(data) * share)])
            os.chmod(copy.name, 0o644)
            return _cover(stage, victim, path, f"--bind {copy.name}")


def hide_directory(stage, chance):
    with running(stage, chance) as victim:
        if not victim:
            return False
        ranks = victim[1].metrics.parent
        return _cover(stage, victim, chance.choice([ranks, ranks.parents[1]]), "-t tmpfs none")


def _cover(stage, victim, path, source):
    """Until the portal has looked, and then for a part of the grace period after the run's end."""
    run, execution, hold = victim
    truth, looked = stage.truth, stage.traps / "sprung" / "look"
    looked.unlink(missing_ok=True)
    alive_at = time.monotonic()

    def is_hit():
        return run.pk in truth.cancelled or truth.ended[execution.token]

    def has_ended():
        return is_hit() or truth.executions(execution.key)[-1].exit_code is not None

    if has_ended():
        return False
    stage.cluster.admin(f"mount {source} {path}")
    (stage.traps / "set" / "look").write_text(str(path))
    for _ in range(150):
        now = time.monotonic()
        if has_ended() or looked.exists():
            break
        alive_at = now
        time.sleep(0.2)
    hold.unlink(missing_ok=True)
    time.sleep(stage.grace / 3)
    seen = looked.exists()
    stage.cluster.admin(f"umount -l {path}")
    (stage.traps / "set" / "look").unlink(missing_ok=True)
    # A job that is killed may leave no record of its files' sizes, for the portal to wait for.
    if is_hit() or time.monotonic() - alive_at > stage.grace:
        truth.damaged.add(execution.key)
    return seen


def fill_disk(stage, chance, *, of_files):
    began = timezone.now()
    with stage.cluster_disk.full(of_files=of_files):
        time.sleep(chance.uniform(2, 5))
        refused = stage.as_user(f"echo test >{stage.cluster_disk.path}/test")
    stage.truth.full.append((began, timezone.now()))
    with suppress(FileNotFoundError):
        (stage.cluster_disk.path / "test").unlink()
    return "No space left" in refused.stderr
