import subprocess
from datetime import UTC, datetime

import pytest

from clusters.resources import ResourceError
from clusters.schedulers import (
    Cause,
    JobRef,
    JobState,
    QueueInfo,
    SchedulerUnavailable,
    Verdict,
    get,
)
from tests.clusters.schedulers.recordings import FIXTURES, recordings, request

cobalt = get("cobalt")
STAMP = "Tue Mar 02 08:40:00 2021 +0000 (UTC) "
EXITED = "Info: task completed normally with an exit code of {}; initiating job cleanup and removal"
LIMIT = "The limit of 5 jobs per user in the 'quick' queue has been reached\\n"


def fixture(name):
    return (FIXTURES / "cobalt" / name).read_bytes()


def job(job_id, directory="/w"):
    return JobRef(job_id, "qb-1a", str(directory), datetime.now(UTC))


def bash(command, **variables):
    environment = {"PATH": "/usr/bin:/bin", **variables}
    done = subprocess.run(["bash", "-c", command], capture_output=True, env=environment)
    return done.returncode, done.stdout, done.stderr


def states(stdout, job_ids=("981", "1204", "1207", "5")):
    statuses = cobalt.parse_status(job_ids, 0, stdout, b"")
    return {job_id: status.state.value for job_id, status in statuses.items()}


def test_a_table_is_cut_at_its_columns():
    stdout = fixture("table.txt")
    assert states(stdout) == {"981": "queued", "1204": "running", "1207": "held", "5": "gone"}
    status = cobalt.parse_status(["1204"], 0, stdout, b"")["1204"]
    assert (status.name, status.hosts) == ("qb-7f3a", ("cc008", "cc009", "cc010", "cc021"))


def test_blocks_give_states_hosts_and_reasons_but_no_variables():
    stdout = fixture("blocks.txt")
    assert states(stdout) == {"981": "held", "1204": "running", "1207": "ending", "5": "gone"}
    statuses = cobalt.parse_status(["981", "1204", "1207"], 0, stdout, b"")
    assert statuses["1204"].hosts == ("nid00098", "nid00099", "nid00100", "nid04001")
    assert "hunter2" not in statuses["1204"].raw
    assert "depends on" in statuses["981"].comment
    assert statuses["1207"].name is None


@pytest.mark.parametrize("name", ["table.txt", "blocks.txt"])
def test_a_damaged_answer_calls_no_job_gone(name):
    assert states(fixture(name)[:-9]).keys() == {"981", "1204"}
    assert states(fixture(name).replace(b" running", b" dancing"), ["1204"]) == {}
    assert "gone" not in states(fixture(name) + b"Traceback\n\n").values()


def test_silence_with_exit_1_means_that_all_are_gone():
    assert cobalt.parse_status(["5"], 1, b"", b"")["5"].state is JobState.GONE


@pytest.mark.parametrize(
    "answer",
    [(1, b"", b"component error: x\n"), (255, b"", b""), (0, b"Job Id: 5.head\n\n", b"")],
)
def test_any_other_failure_is_no_news(answer):
    with pytest.raises(SchedulerUnavailable):
        cobalt.parse_status(["5"], *answer)


@pytest.mark.parametrize(
    ("lines", "expected"),
    [
        ([], None),
        ([EXITED.format(0)], (0, None)),
        ([EXITED.format(134)], (134, None)),
        ([EXITED.format(None)], (None, None)),
        (["Info: maximum execution time exceeded; x", EXITED.format(0)], (None, Cause.WALLTIME)),
        (["Info: forced delete requested by user 'root'; x"], (None, Cause.CANCELLED)),
        (["ERROR: execution failure; x"], (None, Cause.LAUNCH_FAILURE)),
        ([EXITED.format(2), "Info: job is exiting; user delete request ignored"], (2, None)),
    ],
)
def test_the_ending_is_read_from_the_log_once_it_is_there(tmp_path, lines, expected):
    log = fixture("1204.cobaltlog") + "".join(f"{STAMP}{line}\n" for line in lines).encode()
    (tmp_path / "1204.cobaltlog").write_bytes(log)
    jobs = [job("7", tmp_path / "missing"), job("1204", tmp_path), job("8", tmp_path)]
    answer = bash(cobalt.history_command(jobs))
    assert b"hunter2" not in answer[1]
    endings = cobalt.parse_history(jobs, *answer)
    outcomes = {job_id: (status.exit_code, status.cause) for job_id, status in endings.items()}
    assert outcomes == ({"1204": expected} if expected else {})


@pytest.mark.parametrize(
    ("answer", "verdict"),
    [
        ((0, b"812\n", b"Job routed to queue quick.\n"), Verdict.ACCEPTED),
        ((0, b"812 Maintenance is on Monday\n", b""), Verdict.ACCEPTED),
        ((0, b"128 nodes will be charged\n812\n", b""), Verdict.ACCEPTED),
        ((1, b"", f'<Fault 1001: "{LIMIT}">\n'.encode()), Verdict.DEFERRED),
        ((1, b"", f'<Fault 1001: "{LIMIT}Walltime greater than\\n">\n'.encode()), Verdict.REFUSED),
        ((1, b"", b"component error: Failed to connect to system: x\n"), Verdict.DEFERRED),
        ((1, b"", b"[Errno 104] Connection reset by peer\n"), Verdict.UNKNOWN),
        ((1, b"", b"Job routed to queue quick.\ntimed out\n"), Verdict.UNKNOWN),
        ((1, b"", b""), Verdict.UNKNOWN),
    ],
)
def test_a_submission_gets_its_verdict(answer, verdict):
    submission = cobalt.parse_submit(*answer)
    assert submission.verdict is verdict
    assert submission.job_id == ("812" if verdict is Verdict.ACCEPTED else "")


@pytest.mark.parametrize(("seconds", "minutes"), [(30, 1), (600, 10), (601, 11), (None, 0)])
def test_the_walltime_is_whole_minutes_rounded_up(seconds, minutes):
    assert f"#COBALT -t {minutes}" in cobalt.directives(request(walltime=seconds))


def test_hosts_and_everyones_attributes_share_one_attrs():
    lines = cobalt.directives(
        request(
            ("--attrs filesystems=home,eagle",),
            nodes=2,
            hosts=("nid00020", "nid03824"),
            directives=("--attrs=numa=quad:filesystems=grand -M a@example.org",),
        )
    )
    assert lines[-4:] == [
        "#COBALT -n 2",
        "#COBALT -t 0",
        "#COBALT --attrs numa=quad:filesystems=home,eagle:location=20,3824",
        "#COBALT -M a@example.org",
    ]


@pytest.mark.parametrize("directive", ["-t 10:00", "--debugl=x", "-O x", "--env A='b c'", "-q x"])
def test_a_directive_that_would_go_wrong_is_refused(directive):
    with pytest.raises(ResourceError) as raised:
        cobalt.directives(request(directives=(directive,)))
    assert raised.value.field == "resources.directives"


def test_hosts_come_from_the_node_file_or_else_from_node_numbers(tmp_path):
    numbers = {"COBALT_PARTNAME": "8-9,3830"}
    assert bash(cobalt.hosts_command, **numbers)[1] == b"nid00008\nnid00009\nnid03830\n"
    (tmp_path / "nodes").write_text("cc002\ncc001\ncc002\n")
    listed = bash(cobalt.hosts_command, **numbers, COBALT_NODEFILE=str(tmp_path / "nodes"))
    assert listed[1] == b"cc002\ncc001\n"


def test_open_queues_are_listed_with_their_limits():
    assert cobalt.parse_queues(0, fixture("queues.txt"), b"") == [
        QueueInfo("default", is_default=True, max_walltime=120 * 3600, max_jobs=20),
        QueueInfo("quick", max_walltime=3600, max_nodes=8),
    ]


def public(shared, command):
    cases = recordings(command, ["cobalt"], shared / "schedulers")
    assert cases
    return cases


def test_public_listings_give_their_truth(shared):
    plain = {"queued": "queued", "starting": "running", "running": "running"}
    for case in public(shared, "qstat"):
        if "error" in case.truth:
            with pytest.raises(SchedulerUnavailable):
                cobalt.parse_status(["1"], *case.answer)
            continue
        expected = {key: plain.get(job["state"], "held") for key, job in case.truth["jobs"].items()}
        expected |= dict.fromkeys([*case.truth.get("gone", ()), "999"], "gone")
        statuses = cobalt.parse_status(list(expected), *case.answer)
        assert {key: status.state for key, status in statuses.items()} == expected, case.name


def test_public_logs_give_their_truth(shared):
    causes = {"timeout": Cause.WALLTIME, "cancelled": Cause.CANCELLED}
    for case in public(shared, "cat"):
        job_id, outcome = case.argv[1].partition(".")[0], case.truth["outcome"]
        endings = cobalt.parse_history([job(job_id)], *case.answer).values()
        expected = [] if outcome == "unknown" else [(case.truth["exit_code"], causes.get(outcome))]
        assert [(status.exit_code, status.cause) for status in endings] == expected, case.name


def test_public_submissions_give_their_truth(shared):
    for case in public(shared, "qsub"):
        submission = cobalt.parse_submit(*case.answer)
        failure = Verdict.DEFERRED if "later" in case.truth.get("error", "") else Verdict.REFUSED
        assert submission.job_id == (case.truth["job_id"] or ""), case.name
        assert submission.verdict is (Verdict.ACCEPTED if submission.job_id else failure), case.name
