"""Whatever a cluster answers, these three adapters give a result or say that it is no news."""

from contextlib import suppress
from datetime import UTC, datetime

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from clusters.schedulers import JobRef, JobState, SchedulerUnavailable, Verdict, get
from tests.clusters.schedulers.recordings import FIXTURES, recordings

IDS = ["32.pbs01", "33.pbs01", "135.pbs01", "55", "56", "130", "47[]", "981", "1204", "1207"]
JOBS = [JobRef(job_id, "qb-7f3a", "/w", datetime(2026, 1, 1, tzinfo=UTC)) for job_id in IDS]
PIECES = [b"\n", b"\n\n", b"\n\t", b"\\", b"\0", b"\xff", b"=", b"-", b"9" * 5000, "²٣".encode()]
PIECES += [b"Job Id: ", b"JobID: ", b"Jobid: ", b"\n    Variable_List = ", b"[1-999999999]"]


def samples(scheduler):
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
        text = text[:start] + draw(st.sampled_from(PIECES) | st.binary(max_size=4)) + text[end:]
    return text


@pytest.mark.parametrize("scheduler", ["pbspro", "torque", "cobalt"])
def test_no_answer_crashes_a_parser(scheduler):
    adapter, streams = get(scheduler), mutated(samples(scheduler)) | st.binary()

    @settings(max_examples=250, deadline=None, derandomize=True, database=None)
    @given(st.just(0) | st.integers(-1, 255), streams, st.just(b"") | streams)
    def check(exit_code, stdout, stderr):
        answer = exit_code, stdout, stderr
        submission = adapter.parse_submit(*answer)
        assert bool(submission.job_id) == (submission.verdict is Verdict.ACCEPTED)
        with suppress(SchedulerUnavailable):
            for job_id, status in adapter.parse_status(IDS, *answer).items():
                assert job_id in IDS
                assert status.state is JobState.ENDED or status.exit_code is status.cause is None
                assert b"\0" not in f"{status.raw}{status.comment}{status.name}".encode()
        with suppress(SchedulerUnavailable):
            endings = adapter.parse_history(JOBS, *answer).values()
            assert all(status.state is JobState.ENDED for status in endings)
        with suppress(SchedulerUnavailable):
            assert adapter.parse_find(JOBS, *answer).keys() <= {"qb-7f3a"}
        with suppress(SchedulerUnavailable):
            assert all(queue.name for queue in adapter.parse_queues(*answer))

    check()
