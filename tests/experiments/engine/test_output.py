"""Whatever happens to a run's output, it does not succeed with an old value."""

import ctypes
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from clusters.models import Cluster
from tests.cast import logs
from tests.experiments.engine.live_runs import LiveRun, curves, event_file
from tests.experiments.engine.test_outages import start_unwatched
from tests.services import wait_for

WAIT = 'until [ -e "$QBOARD_CHECKPOINT_DIR/go" ]; do sleep 0.05; done'
CLONE_NEWNS = 0x20000
WHOLE = [[(1, 0.9), (2, 0.1)]]


def report(step, loss, to="log"):
    if to == "log":
        return f"echo step {step} loss {loss}"
    return f"""echo '{{"step": {step}, "loss": {loss}}}' >>"$QBOARD_METRICS\""""


def run_in_two_parts(submit, drive, first, second, files=None):
    """The portal reads what the first part reports before the second begins."""
    run = submit(f"{first}\n{WAIT}\n{second}", files).runs.get()
    drive(run.series.exists)
    Path(run.attempts.get().directory, "../checkpoints/go").touch()
    drive()
    run.refresh_from_db()
    return run


@pytest.mark.parametrize(
    ("to", "accident"),
    [
        ("log", "echo saving >/dev/stderr; echo saved >/dev/stdout; echo a | tee /dev/stderr"),
        ("log", "find . -name '*.log' -delete"),
        ("log", 'rm -rf "$QBOARD_RUN_DIR"'),
        ("metrics", "rm -rf .qboard; cat $QBOARD_PARAMS"),
        ("metrics", "git init -q; git clean -fdxq"),
    ],
)
def test_the_curve_stays_whole(submit, drive, to, accident):
    run = run_in_two_parts(submit, drive, report(1, 0.9, to), f"{accident}\n{report(2, 0.1, to)}")
    assert (run.state, run.objective, run.warnings) == ("succeeded", 0.1, [])
    assert list(curves(run).values()) == WHOLE


@pytest.mark.slow
def test_a_run_that_has_cleaned_its_directory_is_still_followed(submit, drive):
    live = LiveRun(submit, drive, first=f"rm -rf .qboard; {report(1, 0.9)}")
    drive(live.run.series.exists)
    assert live.finish().state == "succeeded"


def test_an_event_file_that_the_run_deletes_is_read_to_its_end(submit, drive, tmp_path):
    curve = [(1, 0.75), (2, 0.25)]
    whole, start = event_file(loss=curve), len(event_file(loss=curve[:1]))
    (tmp_path / "first").write_bytes(whole[:start])
    (tmp_path / "rest").write_bytes(whole[start:])
    name = "events.out.tfevents.1.host"
    first, second = f"cat {tmp_path}/first >{name}", f"cat {tmp_path}/rest >>{name}; rm {name}"
    run = run_in_two_parts(submit, drive, first, second)
    assert (run.state, run.objective, *curves(run).values()) == ("succeeded", 0.25, curve)
    # Some file systems have no hard links.
    second += '; rm "$QBOARD_JOB_DIR"/events-*'
    run = run_in_two_parts(submit, drive, first, second)
    assert (run.state, run.reason, run.objective) == ("failed", "output_lost", None)
    assert f"{name} was deleted or cut before it was read" in run.message


@pytest.mark.parametrize(
    "accident", ['rm "$QBOARD_METRICS"', ': >"$QBOARD_METRICS"', "rm .qboard/ranks/*"]
)
def test_a_metrics_file_that_is_deleted_or_emptied_fails_the_run(submit, drive, accident):
    second = f"{report(2, 0.1, 'metrics')}; {accident}"
    run = run_in_two_parts(submit, drive, report(1, 0.9, "metrics"), second)
    assert (run.state, run.reason, run.objective) == ("failed", "output_lost", None)
    assert "deleted or cut" in run.message


@pytest.fixture
def unread(submit, account):
    """A run that has ended while the portal was off, and its folder."""
    run = submit(f"{report(1, 0.9)}; {report(2, 0.1)}").runs.get()
    job = start_unwatched(account)
    wait_for(lambda: (job / "journal").exists() and "close" in (job / "journal").read_text(), "end")
    return run, job.parents[1] / "1"


def test_a_run_whose_folder_is_purged_before_it_is_read_keeps_its_curve(unread, drive):
    run, folder = unread
    shutil.rmtree(folder)
    drive()
    run.refresh_from_db()
    assert (run.state, run.objective, list(curves(run).values())) == ("succeeded", 0.1, WHOLE)


def test_a_log_that_is_cut_after_the_run_fails_it(unread, drive):
    run, folder = unread
    (log,) = folder.glob("1/.qboard/ranks/*.log")
    os.truncate(log, len("step 1 loss 0.9\n"))
    drive()
    run.refresh_from_db()
    assert (run.state, run.reason, run.objective) == ("failed", "output_lost", None)


def test_a_child_in_the_background_does_not_hold_up_the_run(submit, drive):
    run = submit(f"sleep 600 & {report(1, 0.5)}").runs.get()
    drive()  # the child goes with the job
    run.refresh_from_db()
    assert (run.state, run.objective) == ("succeeded", 0.5)


def test_what_a_program_prints_as_it_is_ended_is_kept(submit, drive):
    command = "trap 'sleep 0.5; echo saved; exit 1' TERM; kill 0; sleep 600 & wait"
    run = submit(command).runs.get()
    drive()
    assert logs(run)[0].endswith("saved\n")


def test_a_log_is_named_after_the_program_s_process(submit, drive):
    run = submit("cd .\npython -c 'import os; print(os.getpid())'").runs.get()
    drive()
    assert logs(run) == [f"{run.attempts.get().streams.get(kind='log').pid}\n"]


@pytest.fixture
def small_disk(account, tmp_path):
    """The work directory is a tmpfs of 2 MB, in a mount namespace that the test has entered."""
    if subprocess.run(["unshare", "-m", "true"]).returncode:
        pytest.skip("This needs the right to make a mount namespace.")
    disk, here, outer = tmp_path / "disk", Path.cwd(), os.open("/proc/self/ns/mnt", os.O_RDONLY)
    disk.mkdir()
    libc = ctypes.CDLL(None)
    assert libc.unshare(CLONE_NEWNS) == 0
    subprocess.run(["mount", "--make-rprivate", "/"], check=True)
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=2m", "none", disk], check=True)
    Cluster.objects.update(workdir=str(disk))
    yield disk
    assert libc.setns(outer, CLONE_NEWNS) == 0
    os.close(outer)
    os.chdir(here)


IGNORES_ERRORS = """\
import contextlib, json, os, sys
for step in range(2001):
    with contextlib.suppress(OSError), open(sys.argv[1], "a") as file:
        loss = 1 / (step + 1)
        line = json.dumps({"step": step, "loss": loss})
        print(f"step {step} loss {loss}" if sys.argv[1] == "/dev/stdout" else line, file=file)
    if step == 100:
        os.system("cat /dev/zero >filler 2>/dev/null")
"""


@pytest.mark.slow
@pytest.mark.parametrize("then", ["", "; sleep 1; rm filler"])
@pytest.mark.parametrize("target", ["/dev/stdout", "$QBOARD_METRICS"])
def test_output_that_a_full_disk_refuses_fails_the_run(submit, drive, small_disk, target, then):
    run = submit(
        f"{sys.executable} train.py {target}{then}", {"train.py": IGNORES_ERRORS}
    ).runs.get()
    if not then:
        drive(lambda: list(small_disk.glob("*/attempts/*/ranks/0.exit")))
        next(small_disk.glob("*/1/1/filler")).unlink()
    drive()
    run.refresh_from_db()
    assert (run.state, run.reason, run.objective) == ("failed", "output_lost", None)
    is_unknown = target == "$QBOARD_METRICS" and not then  # whether its last write failed
    cause = "was full when the program ended" if is_unknown else "may have been full"
    assert f"the disk or the quota {cause}" in run.message
