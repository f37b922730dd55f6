"""Retries, and continuation past the walltime."""

import json
import subprocess
import sys
import time

import pytest

from experiments.engine.ingest import journal
from experiments.metrics import store
from experiments.models import Job
from experiments.services import actions, submission
from experiments.spec import SpecError, parse
from tests.cast import logs
from tests.experiments.engine.live_runs import EXAMPLES, submit_example

pytestmark = pytest.mark.slow

ATTEMPT = "${QBOARD_RUN_DIR##*/}"
# Brings the first attempt's warning forward, while a slow machine still has all the time it needs.
SOON = {
    "resources": {"walltime": "10m"},
    "setup": f"(({ATTEMPT} > 1)) || export QBOARD_DEADLINE=$(($(date +%s) + 121))",
}
HANDLER = """\
import os, signal, sys, time
if os.path.exists(mark := os.environ["QBOARD_CHECKPOINT_DIR"] + "/" + os.environ["QBOARD_RANK"]):
    sys.exit(print("finished"))
def save(number, frame):
    time.sleep(0.3)
    open(mark, "w")
    sys.exit(print("saved on", signal.Signals(number).name))
number = getattr(signal, sys.argv[1])
signal.signal(number, save)
if os.fork():
    time.sleep(60)
else:  # a data loader, with the same handler
    time.sleep(3)
"""


def outcomes(run):
    return list(run.attempts.values_list("outcome", flat=True))


def test_the_example_resumes_and_gives_the_curve_of_an_unbroken_run(submit, drive, tmp_path):
    command = f"python3 train.py --steps 500 --pause $(({ATTEMPT} == 1))e-1"
    run = submit_example(submit, "resume", command=command, continuation=True, **SOON).runs.get()
    drive()
    run.refresh_from_db()
    assert (run.state, outcomes(run)) == ("succeeded", ["continuation", ""])
    first, second = logs(run)
    assert second.startswith(f"starting after step {first.split()[-1]}\n")

    unbroken = [sys.executable, EXAMPLES / "resume/train.py", "--steps=500", "--pause=0"]
    subprocess.run(unbroken, cwd=tmp_path, env={"QBOARD_METRICS": "lines"}, check=True)
    expected = [json.loads(line) for line in (tmp_path / "lines").read_text().splitlines()]
    points = store.read(run.series.get(tag="loss"))
    assert points["step"].tolist() == list(range(1, 501))
    assert points["value"].tolist() == [line["loss"] for line in expected]


@pytest.mark.parametrize(("name", "pack"), [("usr1", None), ("SIGTERM", {"nodes": 1})])
def test_the_warning_reaches_the_program_and_nothing_around_it(submit, drive, name, pack):
    signal = "SIG" + name.upper().removeprefix("SIG")
    run = submit(
        f"python3 handler.py {signal} > >(cat) && sleep 0.2 && echo and then",
        {"handler.py": HANDLER},
        setup=SOON["setup"],
        resources={"walltime": "10m", "ranks_per_node": 2},
        continuation={"signal": name},
        pack=pack and pack | {"walltime": "1h"},
    ).runs.get()
    drive()
    run.refresh_from_db()
    assert (run.state, outcomes(run)) == ("succeeded", ["continuation", ""])
    assert logs(run) == [f"saved on {signal}\nand then\n"] * 2 + ["finished\nand then\n"] * 2


def test_a_program_without_a_handler_runs_to_its_walltime_and_later_steps_win(submit, drive):
    line = f'echo "{{\\"step\\": $step, \\"loss\\": {ATTEMPT}}}" >>"$QBOARD_METRICS"'
    command = f"""
        if (({ATTEMPT} == 1)); then steps='1 2 3 4'; else steps='3 4 5'; fi
        for step in $steps; do {line}; done
        until [[ -e $QBOARD_STOP_FILE ]]; do sleep 0.1; done
        echo unharmed; sleep 60"""
    keys = {"resources": {"walltime": "00:00:06"}, "continuation": {"max_attempts": 2}}
    run = submit(command, **keys).runs.get()
    drive()
    run.refresh_from_db()
    assert (run.state, outcomes(run)) == ("failed", ["continuation", "walltime"])
    assert "its limit of jobs is 2" in run.message
    assert [log.split()[0] for log in logs(run)] == ["unharmed"] * 2
    points = store.read(run.series.get())
    assert points["step"].tolist() == [1, 2, 3, 4, 5]
    assert points["value"].tolist() == [1, 1, 2, 2, 2]


def test_only_exit_code_75_asks_to_go_on_and_only_with_continuation(submit, drive, owner):
    keys = {"resources": {"walltime": "10m"}, "retries": 3}
    plan = [{"code": 75}, {"code": 1}]
    asked = submit("exit {{code}}", plan=plan, continuation={"max_attempts": 2}, **keys)
    unasked = submit("exit 75", **keys)
    drive()
    goes_on, broken = asked.runs.all()
    assert outcomes(goes_on) == ["continuation", "walltime"]
    assert outcomes(broken) == outcomes(unasked.runs.get()) == ["exit_code"]

    actions.rerun_failed(asked, owner, [goes_on.pk])
    drive()
    assert outcomes(goes_on) == ["continuation", "walltime"] * 2
    assert outcomes(broken) == ["exit_code"]


def test_a_cancelled_run_is_not_continued(submit, drive, owner):
    command = "trap 'exit 75' TERM; echo up; sleep 60 & wait"
    experiment = submit(command, resources={"walltime": "10m"}, continuation=True)
    run = experiment.runs.get()
    drive(lambda: logs(run) == ["up\n"])
    actions.cancel_run(run, owner)
    drive()
    assert outcomes(run) == ["cancelled"]


@pytest.mark.service
def test_a_failed_node_is_retried_as_often_as_asked(submit, drive, connect, slurm):
    connect(slurm)
    resources = {"hosts": ["n2"], "directives": ["--no-requeue"]}
    run = submit("echo up; sleep 600", cluster="slurm", resources=resources, retries=1).runs.get()
    for attempts in (1, 2):
        drive(lambda: [log[:3] for log in logs(run)] == ["up\n"] * attempts)  # noqa: B023
        slurm.cluster.admin("scontrol update node=n2 state=down reason=test")
        slurm.cluster.admin("scontrol update node=n2 state=resume", check=False)  # or by itself
    drive()
    run.refresh_from_db()
    assert (run.state, outcomes(run)) == ("failed", ["retry", "node_failure"])
    assert "retries (1) are used up" in run.message
    assert Job.objects.filter(is_marked=True).count() == 2  # should Slurm bring one back


def test_the_cost_counts_every_attempt_and_needs_a_walltime(account):
    document = {"name": "a", "cluster": "local", "command": "true", "continuation": True}
    priced = document | {"resources": {"walltime": "2h"}, "retries": 1}
    assert submission.preview(account.user, priced).node_hours == 2 * (5 + 1)
    with pytest.raises(SpecError, match=r"resources\.walltime: Continuation needs"):
        submission.preview(account.user, document)
    with pytest.raises(SpecError, match=r'continuation\.signal: "KILL" is not one of'):
        parse(priced | {"continuation": {"signal": "KILL"}})


@pytest.mark.service
def test_a_program_that_requeues_its_own_job_gets_no_more_than_max_attempts(
    submit, drive, connect, slurm
):
    connect(slurm)
    command = "trap 'scontrol requeue $SLURM_JOB_ID' USR1; echo up; while :; do sleep 0.2; done"
    setup = "export QBOARD_DEADLINE=$(($(date +%s) + 122))"
    keys = {"resources": {"walltime": "10m"}, "continuation": {"max_attempts": 2}}
    run = submit(command, cluster="slurm", setup=setup, **keys).runs.get()
    drive(lambda: run.attempts.count() == 2)
    time.sleep(1.5)  # slurmd refuses a job in the second in which it ended it
    hurry = f"scontrol update job={Job.objects.get().scheduler_id} StartTime=now"
    drive(lambda: slurm.cluster.admin(hurry, check=False) and len(logs(run)) == 2)
    drive()
    run.refresh_from_db()
    assert (run.state, run.reason, outcomes(run)) == ("failed", "walltime", ["requeued"] * 2)
    assert "its limit of jobs is 2" in run.message
    assert run.finished_at == run.attempts.last().ran_until
    assert Job.objects.get().cancel_sent_at


@pytest.mark.parametrize(
    ("keys", "most"), [({}, 21), ({"continuation": {"max_attempts": 3}}, 3)], ids=["plain", "long"]
)
def test_requeues_that_the_portal_has_missed_count_too(submit, keys, most):
    experiment = submit("true", resources={"walltime": "1h"}, **keys)
    run = experiment.runs.get()
    job = Job.objects.create(experiment=experiment, cpus=1, nodes=1, scheduler_id="7")
    job.attempts.create(run=run, number=1)
    starts = (f"start 1700000000 7\nbegin 1 {n + 1} 1700000001 n1\n" for n in range(most))
    journal.apply(job, "".join(starts).encode())
    assert experiment.runs.get().state == "running"
    journal.apply(job, b"start 1700000000 7\n")
    run.refresh_from_db()
    assert (run.state, run.reason, outcomes(run)) == ("failed", "requeued", ["requeued"] * most)
    assert Job.objects.get().cancel_wanted
