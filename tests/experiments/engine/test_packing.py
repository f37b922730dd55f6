"""Many runs in one job, on the local cluster."""

import os
import signal
from pathlib import Path

import pytest

from clusters.errors import CommandInterrupted
from experiments.engine.lease import Cycle
from experiments.engine.steps import spool
from experiments.models import Attempt, Job
from experiments.services import actions
from experiments.spec import SpecError
from tests.cast import logs, turn
from tests.experiments.engine.multi_run import (
    GATE,
    SIGN,
    assert_each_attempt_ran_once,
    directory,
    is_alive,
    ledger,
    release,
    rows,
    states,
    verdict,
)
from tests.services import wait_for

# Prints the ids of a child, and of an orphan that no longer descends from the run.
CHILDREN = "(sleep 600 & echo $!); sleep 600 & echo $!; "


@pytest.fixture
def packed(submit):
    """packed(command, labels, slots). Afterwards, each attempt must have run exactly once."""
    made = []

    def packed(command, labels, slots=2, pack=(), resources=(), **keys):
        if labels:
            keys["plan"] = rows(*labels)
        pack = {"nodes": 1, "walltime": "1h", "runs_per_node": slots, **dict(pack)}
        resources = {"walltime": "5m", **dict(resources)}
        made.append(submit(SIGN + command, pack=pack, resources=resources, **keys))
        return made[-1]

    yield packed
    for experiment in made:
        assert_each_attempt_ran_once(experiment)


def have_begun(experiment, count):
    return lambda: len(ledger(experiment)) == count and states(experiment)["running"]


def pids(drive, run, count=2):
    drive(lambda: len("".join(logs(run)).split()) >= count)
    return logs(run)[0].split()[:count]


def wait_until_gone(ids):
    wait_for(lambda: not any(map(is_alive, ids)), "the run's processes to end", timeout=30)


def job_id(experiment):
    return int(experiment.jobs.last().scheduler_id)


def test_one_job_carries_a_plan_longer_than_its_spool_and_then_leaves(packed, drive, monkeypatch):
    monkeypatch.setattr(spool, "MAX_WAITING_RUNS", 4)
    command = 'slot="$QBOARD_JOB_DIR/$QBOARD_SHARE"; mkdir "$slot" && sleep 0.1 && rmdir "$slot"'
    experiment = packed(command, "abcdefghijklmno", slots=3, pack={"idle_timeout": 3000})
    drive()
    assert states(experiment) == {"succeeded": 15}
    assert experiment.jobs.get().ended_normally


def test_runs_that_share_a_node_get_their_own_cpus_and_gpus(packed, drive):
    cpus = sorted(os.sched_getaffinity(0))
    if len(cpus) < 2:
        pytest.skip("Needs two CPUs.")
    os.sched_setaffinity(0, cpus[:2])  # as a scheduler's cpuset would
    try:
        command = "echo $CUDA_VISIBLE_DEVICES; grep Cpus_allowed_list /proc/self/status; "
        experiment = packed(command + GATE, "ab", resources={"gpus_per_node": 2})
        drive(have_begun(experiment, 2))
    finally:
        os.sched_setaffinity(0, cpus)
    release(experiment)
    drive()
    seen = [logs(run)[0].split()[::2] for run in experiment.runs.all()]
    assert seen == [["0,1", str(cpus[0])], ["2,3", str(cpus[1])]]


def test_a_crash_leaves_the_others_alone_and_no_process_behind(packed, drive):
    command = f"""case $QBOARD_RUN_LABEL in
        (calm) {GATE} ;;
        (exit) {CHILDREN} exit 3 ;;
        (group) kill 0 ;;
        (killed) kill -KILL $$ ;;
        (all-killed) kill -KILL 0 ;;
    esac"""
    experiment = packed(command, ["calm", "exit", "group", "killed", "all-killed", "last"])
    drive(lambda: experiment.runs.get(label="last").finished and states(experiment)["failed"] == 4)
    wait_until_gone(pids(drive, experiment.runs.get(label="exit")))
    release(experiment)
    drive()
    assert [run.exit_code for run in experiment.runs.all()] == [0, 3, 143, 137, 137, 0]
    assert experiment.jobs.count() == 1


def test_one_run_is_cancelled_or_withdrawn_and_rerun_in_the_same_job(packed, drive, owner):
    experiment = packed(CHILDREN + GATE, "abcd")
    a, _, c, d = experiment.runs.all()
    ids = pids(drive, a)
    actions.cancel_run(c, owner)
    actions.cancel_run(a, owner)
    drive(lambda: states(experiment) == {"cancelled": 2, "running": 2})
    wait_until_gone(ids)
    assert not c.attempts.exclude(started_at=None).exists()
    drive(lambda: experiment.jobs.get().spool_closed)
    actions.rerun_failed(experiment, owner, [a.pk, c.pk])
    release(experiment, "a")
    release(experiment, "c")
    release(experiment, d.label)
    drive(lambda: states(experiment)["succeeded"] == 3)
    release(experiment)
    drive()
    assert (states(experiment), experiment.jobs.count()) == ({"succeeded": 4}, 1)


@pytest.mark.slow
def test_a_run_past_its_own_walltime_is_killed_even_if_it_ignores_the_signal(packed, drive):
    command = f"""case $QBOARD_RUN_LABEL in
        deaf) trap '' TERM; {CHILDREN} wait ;;
        polite) trap 'exit 0' TERM; {CHILDREN} wait ;;
    esac"""
    experiment = packed(command, ["deaf", "polite", "next"], resources={"walltime": "00:00:03"})
    drive()
    assert [run.reason for run in experiment.runs.all()] == ["walltime", "walltime", ""]
    wait_until_gone([pid for run in experiment.runs.all()[:2] for pid in pids(drive, run)])
    assert experiment.jobs.count() == 1


def test_a_run_that_does_not_fit_the_time_left_goes_into_the_next_job(packed, drive):
    experiment = packed("sleep 1", "abc", resources={"walltime": "1h"})
    drive()
    assert states(experiment) == {"succeeded": 3}
    assert [job.attempts.count() for job in experiment.jobs.all()] == [2, 1]
    assert set(Attempt.objects.values_list("number", flat=True)) == {1}


def test_a_job_left_without_proposals_exits_after_its_idle_time(packed, drive):
    search = {"space": {"x": {"type": "int", "low": 1, "high": 9}}, "design_size": 2}
    search |= {"max_budget": 3}
    experiment = packed("echo result: {{x}}", None, pack={"idle_timeout": 1}, search=search)
    turn()
    journal = Path(Job.objects.get().directory, "journal")
    wait_for(lambda: journal.exists() and "\x1eclose " in journal.read_text(), "the job to exit")
    drive()
    assert (states(experiment), experiment.jobs.count()) == ({"succeeded": 3}, 2)


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
def test_runs_that_are_cut_off_or_never_began_go_into_the_next_job(packed, drive, number):
    experiment = packed(CHILDREN + GATE, "abc")
    ids = [pid for run in experiment.runs.all()[:2] for pid in pids(drive, run)]
    os.killpg(job_id(experiment), number)
    wait_until_gone(ids)
    release(experiment)
    drive()
    assert (verdict(experiment), experiment.jobs.count()) == (("succeeded", ""), 2)
    outcomes = [[one.outcome for one in run.attempts.all()] for run in experiment.runs.all()]
    assert outcomes == [["cut_off", ""], ["cut_off", ""], [""]]


def test_a_run_that_takes_down_every_job_is_given_up(packed, drive):
    command = '[ {{id}} = fine ] || { kill "$QBOARD_JOB_ID"; sleep 600; }'
    experiment = packed(command, ["fatal", "fine"], slots=1)
    drive()
    fatal, fine = experiment.runs.all()
    assert (fatal.state, fatal.reason, fatal.attempts.count()) == ("failed", "cut_off", 3)
    assert (fine.state, fine.attempts.count()) == ("succeeded", 1)


def test_jobs_that_can_never_begin_a_run_are_not_sent_for_ever(packed, drive, monkeypatch):
    monkeypatch.setattr("clusters.schedulers.direct.Direct.hosts_command", ":")
    experiment = packed("true", "ab")
    drive()
    assert (verdict(experiment), experiment.jobs.count()) == (("failed", "job_failed"), 3)
    assert "the job has 0" in experiment.message
    assert states(experiment) == {"failed": 2}


def test_a_pause_ends_the_job_once_its_runs_have_ended(packed, drive, owner):
    experiment = packed(GATE, "abcd")
    drive(have_begun(experiment, 2))
    actions.pause(experiment, owner)
    turn()
    release(experiment)
    drive(lambda: experiment.jobs.get().phase == "closed")
    turn()
    assert (states(experiment), experiment.jobs.count()) == ({"succeeded": 2, "waiting": 2}, 1)
    actions.resume(experiment, owner)
    drive()
    assert states(experiment) == {"succeeded": 4}


def test_resuming_in_time_keeps_the_job(packed, drive, owner):
    experiment = packed(GATE, "abcd")
    drive(have_begun(experiment, 2))
    actions.pause(experiment, owner)
    actions.cancel_run(experiment.runs.get(label="c"), owner)
    turn()
    actions.cancel_run(experiment.runs.get(label="d"), owner)
    turn()
    actions.resume(experiment, owner)
    actions.rerun_failed(experiment, owner, experiment.runs.values_list("pk", flat=True))
    turn()
    release(experiment)
    drive()
    assert (states(experiment), experiment.jobs.count()) == ({"succeeded": 4}, 1)
    assert len(ledger(experiment)) == 4


def test_cancelling_ends_the_job_and_all_its_runs(packed, drive, owner):
    experiment = packed(CHILDREN + GATE, "abcd")
    ids = [pid for run in experiment.runs.all()[:2] for pid in pids(drive, run)]
    actions.cancel(experiment, owner)
    drive()
    assert (verdict(experiment)[0], states(experiment)) == ("cancelled", {"cancelled": 4})
    wait_until_gone(ids)
    assert len(ledger(experiment)) == 2


def test_a_delivery_whose_answer_was_lost_runs_nothing_twice(packed, drive, monkeypatch):
    run, lost = Cycle.run, []

    def lose_answer(cycle, script, **options):
        result = run(cycle, script, **options)
        if "; deliver " in script and len(lost) < 3:
            wait_for(lambda: len(ledger(experiment)) >= 3, "the first runs")
            lost.append(script)
            raise CommandInterrupted("The connection dropped.")
        return result

    monkeypatch.setattr(Cycle, "run", lose_answer)
    experiment = packed(f"[ $QBOARD_RUN_LABEL = a ] || {{ {GATE} }}", "abcde")
    drive(lambda: len(lost) == 3)
    release(experiment)
    drive()
    assert (states(experiment), len(ledger(experiment))) == ({"succeeded": 5}, 5)
    assert not list(directory(experiment).glob("*/2"))


def test_a_job_that_is_too_big_is_an_error_in_pack(packed):
    with pytest.raises(SpecError, match=r"pack\.nodes"):
        packed("true", "ab", pack={"nodes": 2})
