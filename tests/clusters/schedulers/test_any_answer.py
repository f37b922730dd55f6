"""Whatever a cluster answers, an adapter gives a result or says that it is no news."""

import re
from contextlib import suppress
from datetime import UTC, datetime

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from clusters.schedulers import NAMES, JobRef, JobState, SchedulerUnavailable, Verdict, get
from tests.clusters.schedulers.answers import recorded
from tests.clusters.schedulers.recordings import FIXTURES, recordings

IDS = ["32.pbs01", "33.pbs01", "135.pbs01", "55", "56", "130", "47[]", "981", "1204", "1207"]
JOBS = [JobRef(job_id, "qb-7f3a", "/w", datetime(2026, 1, 1, tzinfo=UTC)) for job_id in IDS]
PIECES = [b"\n", b"\n\n", b"\n\t", b"\\", b"\0", b"\xff", b"=", b"-", b"9" * 5000, "²٣".encode()]
PIECES += [b"Job Id: ", b"JobID: ", b"Jobid: ", b"\n    Variable_List = ", b"[1-999999999]"]
PIECES += [b"|", b":", b" ", b"<", b"&", b"1e999", b"nan", b'<!DOCTYPE a [<!ENTITY b "c">]>']


def answers(scheduler):
    return [recorded(f"{scheduler}/{it.stem}") for it in sorted((FIXTURES / scheduler).iterdir())]


def known_jobs(scheduler):
    if scheduler in ("slurm", "gridengine"):
        return [job for answer in answers(scheduler) for job in answer.jobs.values()]
    return JOBS


def samples(scheduler):
    if scheduler == "direct":
        return [b"55\n", b"55 qb-7f3a\n56 other\n", b"55 143 walltime\n56 0 \n"]
    if scheduler in ("slurm", "gridengine"):
        return [stream for _, *streams in answers(scheduler) for stream in streams if stream]
    if scheduler == "cobalt":
        return [path.read_bytes() for path in sorted((FIXTURES / "cobalt").iterdir())]
    cases = recordings("qstat", [scheduler]) + recordings("qsub", [scheduler])
    return [stream for case in cases for stream in case.answer[1:] if stream]


@st.composite
def mutated(draw, originals):
    text = originals[draw(st.integers(0, len(originals) - 1))]
    for _ in range(draw(st.integers(0, 4))):
        start = draw(st.integers(0, len(text)))
        end = start + draw(st.sampled_from([0, 1, 7, 300]))
        if draw(st.booleans()) and (number := re.compile(rb"[0-9]+").search(text, start)):
            start, end = number.span()
        text = text[:start] + draw(st.sampled_from(PIECES) | st.binary(max_size=4)) + text[end:]
    return text


@pytest.mark.parametrize("scheduler", NAMES)
def test_no_answer_crashes_a_parser(scheduler):
    adapter, streams = get(scheduler), mutated(samples(scheduler)) | st.binary()
    jobs = known_jobs(scheduler)
    ids = [job.id for job in jobs]

    @settings(max_examples=250, deadline=None, derandomize=True, database=None)
    @given(st.just(0) | st.integers(-1, 255), streams, st.just(b"") | streams)
    @example(0, b"JobID: -\n\nPartitionName=a MaxTime=1:1:" + b"9" * 5000 + b"\n", b"")
    @example(0, b"55 " + b"9" * 5000, b"")
    def check(exit_code, stdout, stderr):
        answer = exit_code, stdout, stderr
        submission = adapter.parse_submit(*answer)
        assert bool(submission.job_id) == (submission.verdict is Verdict.ACCEPTED)
        with suppress(SchedulerUnavailable):
            for job_id, status in adapter.parse_status(ids, *answer).items():
                assert job_id in ids
                assert status.state is JobState.ENDED or status.exit_code is status.cause is None
                assert b"\0" not in f"{status.raw}{status.comment}{status.name}".encode()
        with suppress(SchedulerUnavailable):
            endings = adapter.parse_history(jobs, *answer).values()
            assert all(status.state is JobState.ENDED for status in endings)
        with suppress(SchedulerUnavailable):
            assert adapter.parse_find(jobs, *answer).keys() <= {job.name for job in jobs}
        with suppress(SchedulerUnavailable):
            assert all(queue.name for queue in adapter.parse_queues(*answer))

    check()
