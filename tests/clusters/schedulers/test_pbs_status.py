from datetime import UTC, datetime

import pytest

from clusters.schedulers import Cause, JobRef, JobState, SchedulerUnavailable, get
from clusters.schedulers.pbs import END_OF_LIST
from tests.clusters.schedulers.recordings import recording, recordings

STATES = {
    "queued": JobState.QUEUED,
    "waiting": JobState.QUEUED,
    "held": JobState.HELD,
    "running": JobState.RUNNING,
    "suspended": JobState.RUNNING,
    "exiting": JobState.ENDING,
    "purged": JobState.GONE,
    "unknown": JobState.GONE,
} | dict.fromkeys(("finished", "failed", "killed_walltime", "deleted"), JobState.ENDED)
CAUSES = {"killed_walltime": Cause.WALLTIME, "deleted": Cause.CANCELLED}
JOB_CASES = [case for case in recordings("qstat") if case.truth]
both = pytest.mark.parametrize("scheduler", ["pbspro", "torque"])


def parse(case, job_ids=None):
    return get(case.scheduler).parse_status(job_ids or list(case.truth), *case.answer)


def edited(scheduler, name, *replacements):
    """The status of a recording's only job, after some of its text is replaced."""
    case = recording(scheduler, name + {"pbspro": "_xf", "torque": "_f"}[scheduler])
    stdout = case.answer[1]
    for old, new in replacements:
        assert old in stdout
        stdout = stdout.replace(old, new)
    return get(scheduler).parse_status(list(case.truth), 0, stdout, b"")[next(iter(case.truth))]


def check_against_truth(case, shorten=lambda job_id: job_id):
    _, stdout, stderr = case.answer
    try:
        statuses = parse(case, [shorten(job_id) for job_id in case.truth])
    except SchedulerUnavailable:
        statuses = {}
    for job_id, truth in case.truth.items():
        status = statuses.get(shorten(job_id))
        has_record = f"Job Id: {job_id}\n".encode() in stdout
        is_named = job_id.encode() in stderr and (b"Unknown Job" in stderr or b"finished" in stderr)
        assert bool(status) == (has_record or is_named), (case.name, job_id)
        if status:
            assert status.state is STATES[truth["state"]], (case.name, job_id)
        if not has_record:
            continue
        assert "[" in job_id or truth["name"] in (None, status.name)
        outcome = (truth["exit_code"] if status.state is JobState.ENDED else None,)
        outcome += (CAUSES.get(truth["state"]),)
        # Neither scheduler keeps an array's outcome, and PBS Pro's qdel wipes that of its elements.
        is_lost = "[]" in job_id or status.comment == "Subjob finished"
        assert (status.exit_code, status.cause) in (outcome, (None, None) if is_lost else outcome)


@pytest.mark.parametrize("case", JOB_CASES, ids=str)
def test_a_recording_gives_its_truth_for_long_and_short_ids(case):
    check_against_truth(case)
    check_against_truth(case, lambda job_id: job_id.partition(".")[0])


def test_no_form_of_qstat_gives_a_wrong_state(shared):
    cases = recordings("qstat", directory=shared / "schedulers")
    assert len(cases) > len(JOB_CASES)
    for case in cases:
        check_against_truth(case)


@pytest.mark.parametrize(
    ("scheduler", "name", "words"),
    [
        ("pbspro", "server_down_qstat_xf", "cannot connect"),
        ("pbspro", "server_down_qstat_json", "cannot connect"),
        ("pbspro", "nohistory_xf_running", "not configured"),
        ("pbspro", "mix_f_u", "Jobname"),
        ("torque", "server_down_qstat_f", "cannot connect"),
    ],
)
def test_an_answer_about_no_job_is_no_news(scheduler, name, words):
    with pytest.raises(SchedulerUnavailable, match=words):
        parse(recording(scheduler, name))


@both
def test_silence_is_no_news_unless_nothing_was_asked(scheduler):
    with pytest.raises(SchedulerUnavailable):
        get(scheduler).parse_status(["1.head"], 0, b"", b"")
    assert get(scheduler).parse_status([], 0, b"", b"") == {}


@both
def test_absence_means_gone_only_from_a_list_that_came_whole(scheduler):
    def states(stdout, stderr=b""):
        statuses = get(scheduler).parse_status([live, "7.head"], 0, stdout, stderr)
        return {job_id: status.state for job_id, status in statuses.items()}

    case, end = recording(scheduler, "job_short_id_f"), f"{END_OF_LIST}\n".encode()
    (live,), record = case.truth, case.answer[1]
    assert states(record + end) == {live: "running", "7.head": "gone"}
    assert states(end, b"qstat: 7.head Job has finished, use -x\n") == {
        live: "gone",
        "7.head": "gone",
    }
    assert states(record) == states(record + end, b"qstat: cannot connect\n") == {live: "running"}
    assert states(record.replace(b"job_state", b"job_") + end) == {"7.head": "gone"}
    with pytest.raises(SchedulerUnavailable):
        states(recording(scheduler, "mix_plain_ids").answer[1] + end)


@both
def test_the_same_number_on_another_server_is_another_job(scheduler):
    case = recording(scheduler, "job_short_id_f")
    assert parse(case, [f"{case.argv[-1]}.elsewhere"]) == {}


@both
def test_a_status_has_hosts_runs_and_the_reason_for_waiting(scheduler):
    assert sorted(edited(scheduler, "job_running").hosts) == ["node01", "node02"]
    assert edited(scheduler, "job_requeued_running_again").run_count == 2
    assert edited(scheduler, "job_requeued").comment == "Not Running: Queue not started."
    assert edited(scheduler, "job_held").comment == "It is held by its user."


@both
def test_the_raw_record_holds_no_variables(scheduler):
    raw = edited(scheduler, "env_newline", (b"-V showenv", b"-v TOKEN=hunter2 showenv")).raw
    assert "Job_Name = env_newline" in raw
    assert not any(text in raw for text in ("PBS_O_", "line one", "line four", "fake", "hunter2"))


@both
def test_a_variable_cannot_speak_for_its_job_or_for_another(scheduler):
    forged = "x\n    Exit_status = 9\n    exit_status = 9\n\nJob Id: 7\n    job_state = R\n\ny"
    forged = forged.replace("\n", "\\\n") if scheduler == "torque" else forged
    case = recording(scheduler, {"pbspro": "env_newline_xf", "torque": "env_newline_f"}[scheduler])
    stdout = case.answer[1].replace(b"line four", forged.encode())
    (job_id,) = case.truth
    statuses = get(scheduler).parse_status([job_id, "7", "1.fake"], 0, stdout, b"")
    assert {key: status.exit_code for key, status in statuses.items()} == {job_id: 0}


@both
def test_qsubs_arguments_cannot_give_an_exit_code(scheduler):
    forged = b"-v A=\n    Exit_status = 0\n    exit_status = 0\n    job_state = R\n"
    status = edited(scheduler, "job_deleted_queued", (b"long.sh", forged + b" long.sh"))
    assert (status.state, status.exit_code, status.cause) == (JobState.ENDED, None, Cause.CANCELLED)


def test_variables_in_an_unfamiliar_order_do_not_swallow_the_next_job():
    case = recording("pbspro", "mix_xf_ids")
    stdout = case.answer[1].replace(b"PBS_O_QUEUE=", b"PBS_O_OTHER=", 1)
    assert get("pbspro").parse_status(list(case.truth), 0, stdout, b"") == parse(case)


@pytest.mark.parametrize(
    ("scheduler", "name"), [("pbspro", "job_failed_exit3_xf"), ("torque", "job_failed_exit3_f")]
)
def test_an_answer_that_is_cut_short_gives_the_right_ending_or_none(scheduler, name):
    case = recording(scheduler, name)
    stdout, endings = case.answer[1], set()
    for length in range(stdout.index(b"\n"), len(stdout)):
        statuses = get(scheduler).parse_status(list(case.truth), 0, stdout[:length], b"")
        endings |= {(status.exit_code, status.cause) for status in statuses.values()}
    assert endings == {(3, None)}


@pytest.mark.parametrize(
    ("scheduler", "number", "cause"),
    [
        ("pbspro", -27, Cause.MEMORY),
        ("pbspro", -28, Cause.CPU_TIME),
        ("pbspro", -20, Cause.NODE_FAILURE),
        ("pbspro", -10, Cause.LAUNCH_FAILURE),
        ("pbspro", 267, None),
        ("torque", -10, Cause.MEMORY),
        ("torque", -12, Cause.CPU_TIME),
        ("torque", -2, Cause.LAUNCH_FAILURE),
        ("torque", 267, None),
    ],
)
def test_the_schedulers_own_numbers_are_causes_and_not_exit_codes(scheduler, number, cause):
    status = edited(scheduler, "job_failed_exit3", (b"xit_status = 3", b"xit_status = %d" % number))
    assert (status.exit_code, status.cause) == (None, cause)


@pytest.mark.parametrize(
    ("scheduler", "deletion"),
    [
        ("pbspro", [(b"job_state = Q", b"job_state = F"), (b"substate = 10", b"substate = 91")]),
        ("torque", [(b"job_state = Q", b"job_state = C")]),
    ],
)
def test_a_job_deleted_after_a_requeue_has_no_exit_code(scheduler, deletion):
    status = edited(scheduler, "job_requeued", *deletion)
    assert (status.exit_code, status.cause) == (None, Cause.CANCELLED)


def test_a_signal_after_the_walltime_is_a_walltime_kill():
    status = edited("torque", "job_killed_walltime", (b"status = -11", b"status = 271"))
    assert status.cause is Cause.WALLTIME


@both
def test_a_search_fails_unless_the_whole_list_came(scheduler):
    adapter, case = get(scheduler), recording(scheduler, "job_short_id_f")
    jobs = [JobRef("", name, "/w", datetime.now(UTC)) for name in ("train_resnet50_fold_01", "x")]
    stdout, found = case.answer[1], {jobs[0].name: next(iter(case.truth))}
    assert adapter.parse_find(jobs, 0, stdout, b"") == found
    assert adapter.parse_find(jobs, 123, stdout, b"qstat: Unknown Job Id 9.head\n") == found
    for answer in ((123, stdout, b"qstat: End of File\n"), (0, stdout[:99], b""), (1, b"", b"")):
        with pytest.raises(SchedulerUnavailable):
            adapter.parse_find(jobs, *answer)


@both
@pytest.mark.parametrize(
    "disturb",
    [lambda out: b"Welcome\x1b[0m" + out, lambda out: out.replace(b"\n", b"\r\n")],
    ids=["banner without a newline", "terminal line ends"],
)
def test_what_a_sites_wrapper_adds_changes_no_status(scheduler, disturb):
    case = recording(scheduler, "mix_f_ids")
    exit_code, stdout, stderr = case.answer
    disturbed = get(scheduler).parse_status(list(case.truth), exit_code, disturb(stdout), stderr)
    assert disturbed == parse(case)
