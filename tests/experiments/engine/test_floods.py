"""A run that writes too much takes its share of each cycle, and no more."""

from datetime import timedelta
from itertools import count

import pytest
from django.utils import timezone

from clusters.models import Usage
from experiments.engine.ingest import read_budget
from experiments.files import filestore
from experiments.metrics import deduplication
from experiments.models import Attempt, Experiment, Job, Run, Series, Stream
from experiments.readers.points import MAX_TAGS
from tests.experiments.engine.live_runs import LiveRun, curves

GIGABYTE = 2**30
_ids = count(1)


def files(kind, number=1, **fields):
    """Of one run. Nothing is saved."""
    job = Job(pk=next(_ids), experiment=Experiment(directory="/work"))
    attempt = Attempt(pk=job.pk, job=job, run=Run(number=job.pk), number=1)
    return [
        Stream(pk=next(_ids), job=job, attempt=attempt, kind=kind, path=str(n), **fields)
        for n in range(number)
    ]


def plan(*groups):
    """Each group is some files and their size."""
    sizes = {stream.pk: size for streams, size in groups for stream in streams}
    return dict(read_budget.plan([stream for streams, _ in groups for stream in streams], sizes))


def test_a_run_with_many_flooding_logs_gets_one_cycles_time_and_the_others_all_they_wrote():
    flood = files("log", 500, pace=2e-6)
    quiet = [stream for _ in range(100) for stream in files("lines")]
    reads = plan((flood, GIGABYTE), (quiet, 300))
    assert all(reads[stream] > 300 for stream in quiet)
    seconds = sum(reads.get(stream, 0) for stream in flood) * 2e-6
    assert 0.9 * read_budget.SECONDS < seconds < 1.2 * read_budget.SECONDS


def test_two_floods_get_the_same_however_many_files_each_has():
    many, (one,) = files("events", 50, pace=1e-9), files("events", pace=1e-9)
    reads = plan((many, GIGABYTE), ([one], GIGABYTE))
    assert sum(reads.get(stream, 0) for stream in many) == reads[one] == read_budget.BYTES / 2


def test_files_of_thousands_of_tags_are_read_one_a_cycle():
    wide = files("lines", 5, reader_state={"keys": [["tag"]] * MAX_TAGS})
    served = []
    for turn in range(5):
        (stream,) = plan((wide, 1000))
        stream.tried_at = timezone.now() + timedelta(seconds=turn)
        served.append(stream)
    assert served == wide


@pytest.mark.parametrize("kind", ["log", "lines", "events", "launch_log"])
def test_a_thousand_floods_fit_in_bounded_memory(kind):
    reads = plan(*((files(kind), GIGABYTE) for _ in range(1000)))
    assert 0 < sum(reads.values()) <= read_budget.BYTES + read_budget.LEAST_READ


def test_thousands_of_ended_jobs_shut_out_no_file_that_has_grown():
    journals, (grown,) = [files("journal")[0] for _ in range(2000)], files("lines")
    reads = plan((journals, 0), ([grown], 5000))
    assert (len(reads), reads[grown] > 5000) == (2001, True)
    assert sum(reads.values()) < 2 * read_budget.BYTES


def test_another_runs_point_arrives_in_the_next_cycle_of_a_flood(submit, drive):
    loud, quiet = LiveRun(submit, drive), LiveRun(submit, drive)
    loud.append(loud.path("log"), "".join(f"step {n} loss=0.5\n" for n in range(300_000)))
    quiet.append(quiet.path("lines"), '{"loss": 1}\n')
    assert list(curves(quiet.poll()).values()) == [[(1, 1)]]
    log = loud.stream("log")
    assert 0 < log.offset < 2**20
    assert log.pace > 0
    stored = sum(Series.objects.values_list("count", flat=True))
    assert sum(Usage.objects.values_list("points", flat=True)) == stored > 1


def test_a_large_file_that_cannot_be_kept_holds_up_no_other_of_its_run(submit, drive, monkeypatch):
    def write(stream, data):
        if stream.kind == "log":
            raise OSError("No space left on device")

    job = LiveRun(submit, drive)
    monkeypatch.setattr(filestore, "write", write)
    job.append(job.path("log"), "chatter\n" * 100_000)
    job.append(job.path("lines"), '{"loss": 1}\n')
    Stream.objects.filter(kind="log").update(pace=1e-4)
    Stream.objects.filter(kind="lines").update(tried_at=timezone.now())
    assert not curves(job.poll())
    assert list(curves(job.poll()).values()) == [[(1, 1)]]


def test_only_the_starts_of_long_curves_are_compared_for_echoes(submit, drive, monkeypatch):
    monkeypatch.setattr(deduplication, "LONGEST", 100)
    job, values = LiveRun(submit, drive), [(n, 1 / n) for n in range(1, 5000)]
    job.append(job.path("lines"), "".join(f'{{"step": {n}, "loss": {v}}}\n' for n, v in values))
    job.append(job.path("log"), "".join(f"step {n} loss={v:.6f}\n" for n, v in values[9::10]))
    assert list(curves(job.finish()).values()) == [values]
