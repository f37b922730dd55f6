"""Single runs on the local cluster, from submission to their final state."""

import json
import math
import os
import signal
import subprocess
from pathlib import Path

import pytest

from experiments.metrics import store
from experiments.models import Job
from experiments.queries import evidence
from experiments.services import actions
from tests.cast import logs
from tests.experiments.engine.multi_run import is_alive
from tests.experiments.engine.test_environments import default
from tests.experiments.engine.test_outages import start_unwatched
from tests.services import wait_for

TRAIN = """\
import json, os
rank = int(os.environ["QBOARD_RANK"])
print("hello from", rank)
with open(os.environ["QBOARD_METRICS"], "a") as file:
    for step, loss in enumerate([1 / 3 + rank, float("nan"), float("-inf"), 0.1 + rank]):
        file.write(json.dumps({"step": step, "loss": loss}) + "\\n")
"""


def is_running(experiment):
    return lambda: experiment.runs.get().state == "running"


def test_each_rank_has_its_own_log_and_curve(submit, drive):
    experiment = submit("python train.py", {"train.py": TRAIN}, resources={"ranks_per_node": 2})
    drive()
    run = experiment.runs.get()
    assert (run.state, run.exit_code, run.objective) == ("succeeded", 0, pytest.approx(0.6))
    assert logs(run) == ["hello from 0\n", "hello from 1\n"]
    for rank, series in enumerate(store.visible([run.pk]).order_by("rank")):
        first, nan, low, last = store.read(series)["value"]
        assert (series.rank, first, low, last) == (rank, 1 / 3 + rank, -math.inf, 0.1 + rank)
        assert math.isnan(nan)
        assert series.source == f"{series.node}/rank-{rank}"
    assert rank == 1
    states = list(run.events.values_list("kind", flat=True))
    assert states == ["waiting", "queued", "running", "succeeded"]


def test_a_run_gets_its_variables(submit, drive):
    experiment = submit(
        'cat "$QBOARD_PARAMS"; pwd; echo "$QBOARD_RUN_DIR"; ls -d "$QBOARD_CHECKPOINT_DIR"; '
        "echo $((QBOARD_DEADLINE - $(date +%s)))",
        params={"lr": 1e-05, "layers": [1, 2]},
        resources={"walltime": "2h"},
    )
    drive()
    experiment.refresh_from_db()
    params, cwd, run_dir, checkpoints, left = logs(experiment.runs.get())[0].splitlines()
    assert json.loads(params) == {"lr": 1e-05, "layers": [1, 2]}
    assert cwd == run_dir == f"{experiment.directory}/1/1"
    assert checkpoints == f"{experiment.directory}/1/checkpoints"
    assert 6600 < int(left) <= 7200


def test_awkward_text_arrives_unchanged_and_env_stays_out_of_the_script(submit, drive):
    text = "a'b\"c $(touch x) `y` \\ \n#$ -l bad\r\n#SBATCH --x é"
    experiment = submit(
        'printf %s {{text}}; printf %s "$SECRET" > secret.log',
        params={"text": text},
        env={"SECRET": f"hunter2 {text}"},
    )
    drive()
    assert logs(experiment.runs.get()) == [text]
    script = Job.objects.get().script
    assert "hunter2" not in script
    assert "\n#$" not in script
    experiment.refresh_from_db()
    assert Path(experiment.directory, "1/1/secret.log").read_bytes() == f"hunter2 {text}".encode()
    for path in Path(experiment.directory).rglob("*"):
        if path.is_file() and path.suffix != ".log" and b"hunter2" in path.read_bytes():
            assert path.stat().st_mode & 0o077 == 0


def test_a_crash_names_the_first_rank_and_its_error(submit, drive):
    command = 'if [ $QBOARD_RANK = 1 ]; then python -c "import nothere"; else sleep 600; fi'
    experiment = submit(command, resources={"ranks_per_node": 2})
    drive()
    run = experiment.runs.get()
    assert (run.state, run.reason, run.exit_code) == ("failed", "exit_code", 1)
    assert run.message == (
        "Rank 1 exited with code 1. ModuleNotFoundError: No module named 'nothere'"
    )
    assert "nothere" in evidence.findings(run)[0].evidence
    experiment.refresh_from_db()
    assert (experiment.state, experiment.message) == ("failed", run.message)


@pytest.mark.parametrize(
    ("keys", "reason", "said"),
    [
        ({"modules": ["no/such-module"]}, "module", "no/such-module"),
        ({"setup": "cd /no/such/dir\ntrue"}, "setup", "cd /no/such/dir"),
        ({"setup": "exit 0"}, "setup", "set-up failed"),
        ({"setup": "if then"}, "setup", "syntax error"),
    ],
)
def test_a_failed_set_up_fails_the_run_by_name(submit, drive, keys, reason, said):
    experiment = submit("echo ran", **keys)
    drive()
    run = experiment.runs.get()
    assert (run.state, run.reason) == ("failed", reason)
    assert said in run.message
    assert logs(run) == []


def test_set_up_reaches_the_ranks_and_sourced_files_may_fail_harmlessly(submit, drive):
    files = {"init.sh": "false\nexport FROM_FILE=yes\n", "sub/data": "x"}
    experiment = submit("echo $FROM_FILE; cat data", files, setup="source init.sh\ncd sub")
    drive()
    assert logs(experiment.runs.get()) == ["yes\nx"]


def test_a_program_that_exits_zero_at_the_walltime_has_not_succeeded(submit, drive):
    experiment = submit("trap 'exit 0' TERM; sleep 600 & wait", resources={"walltime": "00:00:02"})
    drive()
    run = experiment.runs.get()
    assert (run.state, run.reason, run.exit_code) == ("failed", "walltime", 0)


def test_cancelling_ends_the_processes(submit, drive, owner):
    experiment = submit("sleep 600 & echo $!; wait")
    pid = int(drive(lambda: "".join(logs(experiment.runs.get()))))
    actions.cancel(experiment, owner)
    drive()
    experiment.refresh_from_db()
    assert (experiment.state, experiment.runs.get().state) == ("cancelled", "cancelled")
    assert not is_alive(pid)


def test_cancelling_before_the_first_cycle_sends_nothing(submit, drive, owner):
    experiment = submit("true")
    actions.cancel(experiment, owner)
    assert experiment.state == "cancelled"
    drive()
    assert not Job.objects.exists()


def test_a_job_that_vanishes_is_lost_and_can_be_rerun(submit, drive, owner):
    experiment = submit('if mkdir "$QBOARD_CHECKPOINT_DIR/once"; then echo up; sleep 600; fi')
    drive(lambda: logs(experiment.runs.get()) == ["up\n"])
    os.killpg(int(Job.objects.get().scheduler_id), signal.SIGKILL)
    drive()
    run = experiment.runs.get()
    assert (run.state, run.reason) == ("lost", "no_record")
    actions.rerun_failed(experiment, owner)
    drive()
    experiment.refresh_from_db()
    assert experiment.state == "succeeded"
    assert list(run.attempts.values_list("number", "outcome")) == [(1, "no_record"), (2, "")]


def test_a_job_ended_from_outside_says_so(submit, drive):
    experiment = submit("sleep 600")
    drive(is_running(experiment))
    os.kill(int(Job.objects.get().scheduler_id), signal.SIGTERM)
    drive()
    run = experiment.runs.get()
    assert (run.state, run.reason) == ("failed", "cancelled")
    assert "cancelled outside qboard" in run.message


def test_runs_beyond_the_slots_wait_in_the_portal(submit, drive, owner):
    big = submit("sleep 600", resources={"ranks_per_node": 3})
    drive(is_running(big))
    second = submit("true", resources={"ranks_per_node": 2})
    drive(lambda: second.runs.get().reason == "limit")
    assert "3 of 4" in second.runs.get().message
    actions.cancel(big, owner)
    drive()
    assert second.runs.get().state == "succeeded"


@pytest.mark.parametrize(
    ("command", "code", "message"),
    [
        (
            "python -c '1 / 0' | tee out.log\necho done",
            1,
            "Rank 0 exited with code 1. ZeroDivisionError: division by zero",
        ),
        ("sh -c 'exit 4' && true\necho done", 4, "Rank 0 exited with code 4 at `sh -c 'exit 4'`."),
    ],
)
def test_a_failing_part_fails_the_run(submit, drive, command, code, message):
    experiment = submit(command)
    drive()
    run = experiment.runs.get()
    assert (run.state, run.exit_code, run.message) == ("failed", code, message)


def test_a_run_that_exits_zero_shows_the_error_that_its_log_ends_in(submit, drive):
    experiment = submit("python -c '1 / 0' || true")
    drive()
    run = experiment.runs.get()
    assert (run.state, "ZeroDivisionError: division by zero" in run.message) == ("succeeded", True)


def test_a_job_that_is_started_again_and_again_stops_at_its_cap(submit, drive, account):
    experiment = submit(
        "kill -TERM $$", continuation={"max_attempts": 3}, resources={"walltime": "1h"}
    )
    job = start_unwatched(account)
    wait_for(lambda: (job / "journal").exists() and "close" in (job / "journal").read_text(), "end")
    again = Job.objects.get().script.replace(
        "\nQBOARD_BIN=", f"\nQBOARD_JOB_ID={(job / 'claim').readlink()}\nQBOARD_BIN=", 1
    )
    for _ in range(4):
        subprocess.run(["bash", "-c", again], check=False)
    experiment.refresh_from_db()
    begun = [line for line in (job / "journal").read_text().split("\x1e") if line[:5] == "begin"]
    assert [line.split()[2] for line in begun] == ["1", "2", "3"]


def test_a_failing_part_fails_the_run_in_a_container(submit, drive, account, tmp_path):
    """A stand-in for an Apptainer that passes on no variables."""
    (tmp_path / "apptainer").write_text('#!/bin/bash\nexec env -i PATH="$PATH" "${@:5}"\n')
    (tmp_path / "apptainer").chmod(0o755)
    (tmp_path / "image.sif").touch()
    default(account.cluster, container=f"{tmp_path}/image.sif", setup=f"PATH={tmp_path}:$PATH")
    experiment = submit("sh -c 'exit 4' | cat; echo done")
    drive()
    assert experiment.runs.values_list("state", "exit_code").get() == ("failed", 4)
