"""Listing the jobs that a user sent by hand. The engine's tests use real schedulers for it."""

from datetime import UTC, datetime

import pytest

from clusters.schedulers import SchedulerUnavailable
from clusters.schedulers.listings import BY_SCHEDULER, slurm, split_id
from clusters.schedulers.pbs import END_OF_LIST
from tests.clusters.schedulers.recordings import recording, recordings

END = f"{END_OF_LIST}\n".encode()
STATES = {
    "queued": "queued",
    "waiting": "queued",
    "held": "held",
    "running": "running",
    "suspended": "running",
    **dict.fromkeys(("finished", "failed", "killed_walltime", "deleted"), "ended"),
}
FULL = [
    case
    for case in recordings("qstat")
    if case.answer[1].startswith(b"Job Id: ") and "dsv" not in case.argv
]


def listed(case):
    return BY_SCHEDULER[case.scheduler].parse_jobs(0, case.answer[1] + END, b"")


@pytest.mark.parametrize("case", FULL, ids=str)
def test_each_recorded_job_has_its_true_state_and_place(case):
    for job in listed(case):
        assert job.submitted_at.year == 2026
        assert job.directory.startswith("/home/") or "non_ascii_directory" in case.name
        assert all(path.startswith("/") for path in job.log_paths)
        truth = case.truth.get(job.id, {})
        if truth.get("state") in STATES:
            assert job.status.state == STATES[truth["state"]]
            assert job.status.exit_code in (truth["exit_code"], None)
            assert job.status.exit_code != 0 or truth["state"] == "finished"
        if job.status.state == "running":
            assert job.started_at >= job.submitted_at


@pytest.mark.parametrize(("name", "number", "mark"), [("pbspro", "47", "."), ("torque", "70", "-")])
def test_an_array_is_listed_as_its_tasks(name, number, mark):
    jobs = listed(recording(name, "array_t_f"))
    assert [(it.number, it.task, it.name) for it in jobs] == [
        (number, n, "sweep") for n in range(5)
    ]
    assert [(it.status.state, it.status.exit_code) for it in jobs] == [
        *[("ended", 0), ("ended", 3)],
        *[("running", None), ("running", None), ("queued", None)],
    ]
    for job in jobs:
        logs = (f"/home/alice/sweep.{stream}{number}{mark}{job.task}" for stream in "oe")
        assert (job.directory, job.log_paths) == ("/home/alice", tuple(logs))
    assert (jobs[0].ended_at >= jobs[0].started_at, jobs[4].started_at) == (True, None)


def test_pbs_logs_follow_join_and_keep():
    def logs(join, keep):
        text = recording("pbspro", "job_finished_ok_xf").answer[1]
        text = text.replace(b"Join_Path = n", b"Join_Path = " + join)
        text = text.replace(b"Keep_Files = n", b"Keep_Files = " + keep)
        text = text.replace(b":/home/alice/", b":/work/")
        return BY_SCHEDULER["pbspro"].parse_jobs(0, text + END, b"")[0].log_paths

    assert logs(b"oe", b"n") == ("/work/done_ok.o33",)
    assert logs(b"eo", b"oed") == ("/work/done_ok.e33",)
    assert logs(b"n", b"o") == ("/home/alice/done_ok.o33", "/work/done_ok.e33")


def test_a_garbled_directory_is_unknown():
    (job,) = listed(recording("pbspro", "non_ascii_directory_xf"))
    assert (job.directory, job.log_paths) == ("", ())
    (job,) = listed(recording("torque", "non_ascii_directory_f"))
    assert job.directory == "/home/alice/données"


@pytest.mark.parametrize(
    ("name", "case"), [("pbspro", "server_down_qstat_xf"), ("torque", "server_down_qstat_f")]
)
def test_a_server_that_is_down_lists_nothing_as_gone(name, case):
    with pytest.raises(SchedulerUnavailable):
        BY_SCHEDULER[name].parse_jobs(*recording(name, case).answer)
    assert BY_SCHEDULER[name].parse_jobs(0, END, b"") == []


def test_pbs_without_history_has_none():
    answer = recording("pbspro", "nohistory_qselect_x").answer
    assert BY_SCHEDULER["pbspro"].parse_history(*answer) == []


def test_sacct_joins_a_job_s_starts_and_parts_a_recycled_id_s_jobs():
    def row(raw, job_id, state, code, name, submit, nodes="n1"):
        values = [raw, state, code, nodes, name, job_id, submit, submit, submit, "1-00:00:00"]
        assert len(values) + 3 == len(slurm.HISTORY_FIELDS)
        return "".join(f"{it}|qb0123456789|" for it in [*values, "gpu", 2, "/work/a"]) + "\n"

    rows = [
        row(7, "7", "COMPLETED", "0:0", "old", 1700000000),
        row(7, "7", "NODE_FAIL", "0:0", "new", 1800000000),
        row(7, "7", "FAILED", "3:0", "new", 1800000100),
        row(9, "8_0", "TIMEOUT", "0:0", "sweep", 1800000200),
        row(8, "8_[1-3:2%2]", "CANCELLED by 5", "0:0", "sweep", 1800000200, "None assigned"),
        row(10, "10", "RUNNING", "0:0", "live", 1800000300),
    ]
    jobs = BY_SCHEDULER["slurm"].parse_history(0, "".join(rows).encode(), b"")
    assert [(it.id, it.restarts, it.status.exit_code, it.status.cause) for it in jobs] == [
        ("7", 0, 0, None),
        ("7", 1, 3, None),
        ("8_0", 0, None, "walltime"),
        ("8_1", 0, None, "cancelled"),
        ("8_3", 0, None, "cancelled"),
    ]
    assert (jobs[2].task_number, jobs[2].walltime, jobs[3].started_at) == ("9", 86400, None)
    assert jobs[0].submitted_at == datetime.fromtimestamp(1700000000, UTC)


@pytest.mark.parametrize(
    ("text", "task"),
    [
        *((it, None) for it in ("12", "012", "12;site", "12.pbs01", "12[]", "12[].a.org")),
        *((it, None) for it in ("12_[1-5%2]", "12.1-5:1")),
        *((it, 3) for it in ("12_3", "12.3", "12[3]", "12[3].pbs01")),
    ],
)
def test_ids_are_taken_as_schedulers_print_them(text, task):
    assert split_id(text) == ("12", task)


@pytest.mark.parametrize("text", ["", "train", "12 13", "-1", "12; ls", "1e5"])
def test_other_text_is_no_id(text):
    with pytest.raises(ValueError, match="such as 4711"):
        split_id(text)
