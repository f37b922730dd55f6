import pytest

from clusters.resources import ResourceError
from clusters.schedulers import QueueInfo, Verdict, get
from tests.clusters.schedulers.recordings import recording, recordings, request

both = pytest.mark.parametrize("scheduler", ["pbspro", "torque"])


@pytest.mark.parametrize("case", recordings("qsub"), ids=str)
def test_a_recorded_submission_gets_its_verdict(case):
    submission = get(case.scheduler).parse_submit(*case.answer)
    if case.truth:
        assert (submission.verdict, [submission.job_id]) == (Verdict.ACCEPTED, list(case.truth))
        return
    waits = case.name in ("qsub_user_queued_limit", "server_down_qsub")
    assert submission.verdict is (Verdict.DEFERRED if waits else Verdict.REFUSED)
    assert submission.message == case.answer[2].decode().strip()


@both
@pytest.mark.parametrize(
    ("answer", "verdict", "job_id"),
    [
        ((0, b"Hours left:\n1200\n2.5\n77.head\n", b"Low on hours\n"), Verdict.ACCEPTED, "77.head"),
        ((0, b"77\n", b""), Verdict.ACCEPTED, "77"),
        ((0, b"", b""), Verdict.UNKNOWN, ""),
        ((0, b"77.head\n78.head\n", b""), Verdict.UNKNOWN, ""),
        ((1, b"77.head\n", b"qsub: odd\n"), Verdict.UNKNOWN, ""),
        ((137, b"", b"qsub: waiting\n"), Verdict.UNKNOWN, ""),
        ((183, b"", b""), Verdict.UNKNOWN, ""),
        ((183, b"", b"qsub: End of File\n"), Verdict.UNKNOWN, ""),
        ((185, b"", b"qsub: submit error (Batch protocol error)\n"), Verdict.UNKNOWN, ""),
        ((1, b"", b"qsub: submit error (Time out)\n"), Verdict.UNKNOWN, ""),
        ((38, b"", b"qsub: would exceed complex's per-user limit\n"), Verdict.DEFERRED, ""),
        ((32, b"", b"qsub: Resource: filesystems is required to be set.\n"), Verdict.REFUSED, ""),
        ((127, b"", b"bash: qsub: command not found\n"), Verdict.REFUSED, ""),
    ],
)
def test_only_a_clear_answer_says_whether_a_job_exists(scheduler, answer, verdict, job_id):
    submission = get(scheduler).parse_submit(*answer)
    assert (submission.verdict, submission.job_id) == (verdict, job_id)


@both
def test_the_sites_directives_come_last(scheduler):
    lines = get(scheduler).directives(
        request(
            ("-l filesystems=home",),
            queue="k40",
            allocation="vision",
            walltime=90061,
            directives=("-m ae",),
        )
    )
    assert [line.removeprefix("#PBS ") for line in lines[:6] + lines[-3:]] == [
        *("-N qb-1a", "-S /bin/bash", "-o /w/j/scheduler.log", "-j oe", "-q k40", "-A vision"),
        *("-l walltime=25:01:01", "-m ae", "-l filesystems=home"),
    ]


@both
@pytest.mark.parametrize(
    "directive",
    [
        *("-N mine", "-oelsewhere", "-k oe", "-J 1-4", "-t 1-4", "-I", "-z", "-q other"),
        *("-l select=2", "-lnodes=2", "-m n -l pmem=1gb,walltime=10:00", "-W block=true"),
    ],
)
def test_a_directive_that_would_undo_ours_is_refused(scheduler, directive):
    with pytest.raises(ResourceError, match="is not allowed") as raised:
        get(scheduler).directives(request(directives=(directive,)))
    assert raised.value.field == "resources.directives"


@both
def test_an_option_cannot_add_resources_of_its_own(scheduler):
    with pytest.raises(ResourceError, match="gpu_resource"):
        get(scheduler).directives(request(options={"gpu_resource": "gpus -N x"}))


@pytest.mark.parametrize(("scheduler", "default"), [("pbspro", "workq"), ("torque", "batch")])
def test_open_queues_are_listed_with_their_limits(scheduler, default):
    stdout = b"".join(recording(scheduler, name).answer[1] for name in ("queues_Qf", "server_Bf"))
    assert set(get(scheduler).parse_queues(0, stdout, b"")) == {
        QueueInfo(default, is_default=True, max_walltime=48 * 3600),
        QueueInfo("short", max_walltime=3600),
        QueueInfo("limited", max_jobs=2),
        QueueInfo("private"),
    }


@both
def test_a_queue_inherits_the_servers_limits_and_must_take_jobs_directly(scheduler):
    stdout = (
        b"Queue: prod\n    resources_min.nodect = 10\n    enabled = True\n\n"
        b"Queue: small\n    from_route_only = True\n    enabled = True\n\n"
        b"Server: head\n    resources_max.nodect = 496\n\n"
    )
    queues = get(scheduler).parse_queues(0, stdout, b"")
    assert queues == [QueueInfo("prod", min_nodes=10, max_nodes=496)]
