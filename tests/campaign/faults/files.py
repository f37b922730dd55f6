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
from tests.campaign.database import wait_up_to
from tests.campaign.faults.targets import is_submitted, running


def show_stale(share, testbed, rng):
    """The login node sees only a share of what a file held, while the run goes on to its end."""
    with running(testbed, rng, is_submitted) as target:
        if not target:
            return False
        run, execution, _ = target
        testbed.workload.get(run.experiment)  # or its files may not be looked at for a while
        read = Stream.objects.filter(attempt__run=run, kind=Stream.Kind.LINES, offset__gt=0)
        wait_up_to(5, read.exists)
        journal = Path(run.experiment.directory, "jobs", execution.token, "journal")
        path = rng.choice([execution.metrics, execution.metrics, journal])
        with tempfile.NamedTemporaryFile(dir=testbed.options.scratch) as copy:
            data = path.read_bytes()
            Path(copy.name).write_bytes(data[: int(len(data) * share)])
            os.chmod(copy.name, 0o644)
            return _cover(testbed, target, path, f"--bind {copy.name}")


def hide_directory(testbed, rng):
    with running(testbed, rng, is_submitted) as target:
        if not target:
            return False
        testbed.workload.get(target[0].experiment)
        ranks = target[1].metrics.parent
        return _cover(testbed, target, rng.choice([ranks, ranks.parent]), "-t tmpfs none")


def _cover(testbed, target, path, source):
    """Until the portal has looked, and then for a part of the grace period after the run's end."""
    run, execution, hold = target
    truth, looked = testbed.truth, testbed.traps / "sprung" / "look"
    looked.unlink(missing_ok=True)
    alive_at = time.monotonic()

    def is_hit():
        return truth.was_cancelled(run) or truth.ended[execution.token]

    def has_ended():
        return is_hit() or truth.executions(execution.key)[-1].exit_code is not None

    if has_ended():
        return False
    testbed.cluster.admin(f"mount {source} {path}")
    (testbed.traps / "set" / "look").write_text(str(path))
    for _ in range(150):
        now = time.monotonic()
        if has_ended() or looked.exists():
            break
        alive_at = now
        time.sleep(0.2)
    hold.unlink(missing_ok=True)
    time.sleep(testbed.grace / 3)
    seen = looked.exists()
    testbed.cluster.admin(f"umount -l {path}")
    (testbed.traps / "set" / "look").unlink(missing_ok=True)
    # A job that is killed may leave no record of its files' sizes, for the portal to wait for.
    if is_hit() or time.monotonic() - alive_at > testbed.grace:
        truth.damaged.add(execution.key)
    return seen


def fill_disk(testbed, rng, *, of_files):
    began = timezone.now()
    with testbed.cluster_disk.full(of_files=of_files):
        time.sleep(rng.uniform(2, 5))
        refused = testbed.as_user(f"echo test >{testbed.cluster_disk.path}/test")
    testbed.truth.full.append((began, timezone.now()))
    with suppress(FileNotFoundError):
        (testbed.cluster_disk.path / "test").unlink()
    return "No space left" in refused.stderr
