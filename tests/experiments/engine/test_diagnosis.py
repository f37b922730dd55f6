"""What the portal concludes from real jobs on the local cluster. See also test_horovod.py."""

import json
import time
from datetime import timedelta
from functools import partial

import pytest
from django.db.models import F

from experiments.files import logs as log_files
from experiments.models import Attempt, Run, Stream
from experiments.queries import evidence
from tests.experiments.engine.live_runs import LiveRun

HEALTHY = """\
import os, traceback, warnings
print("rank", os.environ["QBOARD_RANK"], "of", os.environ["QBOARD_RANKS"])
warnings.warn("CUDA is not available")
try:
    import apex
except ImportError:
    traceback.print_exc()
for step in range(1, 6):
    print(f"step {step} loss={1 / step:.4f} grad_norm=inf")
"""
CUDA = "RuntimeError: CUDA out of memory. Tried to allocate 2.00 GiB"
ON_RANK_1 = "[ $QBOARD_RANK = 1 ] || exec sleep 600; "
TWO = {"resources": {"ranks_per_node": 2}}

FAILURES = [
    ("host_memory", "MemoryError", "ulimit -v 500000; python3 -c 'bytearray(2**32)'", {}),
    ("gpu_memory", CUDA, f"python3 -c \"raise RuntimeError('{CUDA.partition(': ')[2]}')\"", {}),
    (
        "quota",
        "No space left on device",
        "python3 -c \"open('/dev/full', 'wb', 0).write(b'x')\"",
        {},
    ),
    ("missing_import", "No module named 'horovd'", "python3 -c 'import horovd'", {}),
    ("missing_command", "pyhton: command not found", "pyhton train.py", {}),
    ("missing_module", "cudnn/0.1", "true", {"modules": ["cudnn/0.1"]}),
    ("walltime", "walltime", "sleep 600", {"resources": {"walltime": "00:00:01"}}),
    ("error", "KeyError: 'label'", ON_RANK_1 + "python3 -c \"{}['label']\"", TWO),
    ("error", "exited with code 137 (signal 9, Killed)", ON_RANK_1 + "kill -KILL $$", TWO),
]


@pytest.fixture
def live(submit, drive):
    return partial(LiveRun, submit, drive)


def found(run):
    return [(finding.code, finding.rank) for finding in evidence.findings(run)]


def report(job, rank, steps, *, every, ago):
    """Write points as if the first had come `ago` seconds back, and one more `every` seconds."""
    start = time.time() - ago
    rows = ({"step": step, "time": start + step * every, "loss": 0.5} for step in range(steps))
    job.append(job.path("lines", rank), "".join(json.dumps(row) + "\n" for row in rows))


def pass_time(job, seconds, **which):
    back = timedelta(seconds=seconds)
    chosen = Stream.objects.filter(attempt__run=job.run, **which)
    chosen.update(found_at=F("found_at") - back, grew_at=F("grew_at") - back)


@pytest.mark.slow
def test_each_failure_is_named_with_its_evidence(submit, drive, account):
    account.cluster.slots = 16
    account.cluster.save()
    experiments = [submit(command, **keys) for _, _, command, keys in FAILURES]
    drive()
    for experiment, (code, quoted, _, keys) in zip(experiments, FAILURES, strict=True):
        [finding] = evidence.findings(experiment.runs.get())
        assert finding.code == code
        assert quoted in finding.evidence
        assert keys is not TWO or finding.rank == 1


def test_a_healthy_run_raises_nothing_while_it_runs_or_after(live):
    job = live(ranks=2, files={"train.py": HEALTHY}, first="python3 train.py")
    job.drive(lambda: job.run.series.filter(tag="loss", count=5).count() == 2)
    assert found(job.poll()) == []
    assert found(job.finish()) == []


def test_a_rank_that_has_gone_silent_is_named(live):
    job = live(ranks=2)
    report(job, 0, 600, every=1, ago=600)
    report(job, 1, 100, every=1, ago=600)
    assert found(job.poll()) == []
    pass_time(job, 500, rank=1)
    [finding] = evidence.findings(job.run)
    assert (finding.code, finding.rank) == ("silent_rank", 1)
    assert "after step 99 of loss, while rank 0 went on to step 599" in finding.evidence


def test_a_slow_rank_is_named(live):
    job = live(ranks=3)
    for rank, every in enumerate((1, 10, 1.5)):
        report(job, rank, int(100 / every), every=every, ago=100)
    assert found(job.poll()) == [("slow_rank", 1)]


def test_ranks_that_all_hang_are_noticed(live):
    job = live(ranks=2)
    for rank in (0, 1):
        report(job, rank, 10, every=1, ago=3600)
    job.poll()
    pass_time(job, 3600)
    assert found(job.run) == [("stalled", None)]


def test_a_hang_before_the_first_point_is_noticed(live):
    job = live(ranks=1)
    assert found(job.poll()) == []
    assert not evidence.possibly_silent(Run.objects.all())
    pass_time(job, 3600)
    assert found(job.run) == [("stalled", None)]
    assert list(evidence.possibly_silent(Run.objects.all())) == [job.run]


def test_a_hang_in_the_setup_is_noticed(submit, drive):
    run = submit("true", setup="sleep 600").runs.get()
    drive(lambda: run.attempts.filter(scanned_at__isnull=False).exists())
    run.refresh_from_db()
    assert found(run) == []
    Attempt.objects.update(seen_at=F("seen_at") - timedelta(hours=1))
    Stream.objects.update(grew_at=F("grew_at") - timedelta(hours=1))
    assert found(run) == [("stalled", None)]
    assert list(evidence.possibly_silent(Run.objects.all())) == [run]


def test_ranks_beyond_the_cap_are_not_taken_for_absent(live, monkeypatch):
    monkeypatch.setattr(log_files, "MAX_RANKS", 2)
    job = live(ranks=3)
    pass_time(job, 600)
    assert found(job.poll()) == []
