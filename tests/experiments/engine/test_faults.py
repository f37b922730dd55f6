"""A fault in one run, file or command costs the account's other runs nothing."""

import os
import subprocess
from datetime import timedelta
from pathlib import Path

import pytest
from django.db import DataError, OperationalError
from django.utils import timezone

from clusters import schedulers, shell
from clusters.errors import CommandInterrupted
from clusters.models import Cluster, Lease
from experiments import objective, remote
from experiments.engine import lease
from experiments.engine.ingest import file_stats, journal, pipeline, read_budget
from experiments.engine.steps import dispatch, freeze
from experiments.engine.steps.submit import submit as send_jobs
from experiments.files import filestore
from experiments.jobscript import rendering
from experiments.metrics import store
from experiments.models import Job, Run, Stream
from experiments.services import actions
from tests.cast import all_done, logs, turn
from tests.experiments.engine.manual_cycle import LEDGER, begin, wrap_qsub
from tests.services import wait_for

POINT = """echo '{"%s": 1}' >> "$QBOARD_METRICS" """


def cycle_until(until=all_done):
    """Like `drive`, where faults are expected in the log."""
    wait_for(lambda: turn() or until(), lambda: list(Run.objects.values_list("state", "message")))


def state(experiment):
    return experiment.runs.get().state


def make_fail(monkeypatch, module, name, when, error=ValueError):
    real = getattr(module, name)

    def failing(*arguments, **options):
        if when(*arguments):
            raise error("injected")
        return real(*arguments, **options)

    monkeypatch.setattr(module, name, failing)


def run_unwatched(account):
    """Send the one job and let it end. Returns its journal, which the portal has not yet read."""
    cycle = begin(account)
    for step in (freeze.freeze, dispatch.dispatch, send_jobs):
        step(cycle)
    lease.release(cycle)
    record = Path(Job.objects.get().directory, "journal")
    wait_for(lambda: record.exists() and "close" in record.read_text(), "the job's end")
    return record


def test_points_that_the_database_refuses_cost_only_themselves(submit, monkeypatch):
    def is_bad(additions, attempt):
        return any(one.series.tag == "bad" for one in additions)

    make_fail(monkeypatch, store, "append_many", is_bad, DataError)
    bad, good = submit(f"echo 'result: 3'; {POINT % 'bad'}"), submit(POINT % "loss")
    cycle_until()
    assert [one.runs.get().objective for one in (bad, good)] == [3, 1]
    assert "could not be stored" in bad.runs.get().warnings[0]


def test_points_wait_for_a_database_that_is_failing(submit, monkeypatch):
    refusals = [1, 2, 3]
    make_fail(
        monkeypatch, store, "append_many", lambda *_: refusals and refusals.pop(), OperationalError
    )
    experiment = submit(POINT % "loss")
    cycle_until()
    assert (refusals, experiment.runs.get().objective) == ([], 1)


def test_a_log_that_cannot_be_stored_waits_alone(submit, monkeypatch):
    bad, good = submit("echo unlucky"), submit("echo fine")
    with monkeypatch.context() as patch:
        make_fail(patch, filestore, "write", lambda _, data: b"unlucky" in data, OSError)
        cycle_until(lambda: state(good) == "succeeded")
        assert state(bad) != "succeeded"
    cycle_until()
    assert logs(bad.runs.get()) == ["unlucky\n"]


def test_awkward_metric_names_and_output_are_stored(submit, drive):
    script = r"""
import json, os
with open(os.environ["QBOARD_METRICS"], "a") as file:
    for name in ("a\0b", "\ud800", "x" * 5000, "loss"):
        print(json.dumps({name: 1, "step": 2**70}), file=file)
        print(json.dumps({name: "\0", "node": name, "source": name}), file=file)
        print(json.dumps({name: 1}), file=file)
open("events.out.tfevents.1." + "h" * 230, "wb").write(b"\0" * 99)
os.write(1, b"lo\0ss: 1\nloss: nan\nValueError: \0\xff\xed\xa0\x80")
raise SystemExit(3)
"""
    experiment = submit("python awkward.py", {"awkward.py": script})
    drive()
    assert experiment.runs.get().exit_code == 3
    assert experiment.runs.get().series.filter(tag="loss", kind="lines").exists()


def test_a_journal_line_that_cannot_be_applied_is_skipped(submit, monkeypatch):
    make_fail(monkeypatch, journal, "apply", lambda _, data: b"\x1erank " in data)
    experiment = submit(POINT % "loss")
    cycle_until()
    assert (state(experiment), experiment.runs.get().objective) == ("succeeded", 1)


def test_an_exit_record_counts_though_a_full_disk_damaged_the_begin_line(submit, drive, account):
    experiment = submit("echo done")
    record = run_unwatched(account)
    record.write_text(record.read_text().replace("begin 1 1", "beg"))
    drive()
    assert (state(experiment), logs(experiment.runs.get())) == ("succeeded", ["done\n"])


def test_a_run_that_cannot_be_settled_holds_up_no_other_and_can_be_cancelled(
    submit, monkeypatch, owner
):
    bad, good = submit("true"), submit("true")
    make_fail(monkeypatch, objective, "record", lambda run: run.experiment_id == bad.pk)
    cycle_until(lambda: state(good) == "succeeded" and bad.runs.get().warnings)
    assert Lease.objects.get().failures == 0
    actions.cancel(bad, owner)
    cycle_until()
    assert state(bad) == "cancelled"


def test_a_run_whose_script_cannot_be_written_fails_alone(submit, monkeypatch):
    experiment = submit("true", plan=[{"id": "bad"}, {"id": "good"}])
    make_fail(monkeypatch, rendering, "task_line", lambda _, task, *rest: task.label == "bad")
    cycle_until()
    assert [(run.state, "injected" in run.message) for run in experiment.runs.all()] == [
        ("failed", True),
        ("succeeded", False),
    ]


def test_a_hung_history_query_does_not_end_the_polls(submit, pbs, monkeypatch):
    pbs.pause()
    pbs.keep_history(False)
    experiment = submit("true")
    turn()
    subprocess.check_call(["qdel", Job.objects.get().scheduler_id])
    monkeypatch.setattr(type(schedulers.get("pbspro")), "history_command", lambda *_: "hangs")
    make_fail(monkeypatch, shell, "run", lambda _, script: script == "hangs", CommandInterrupted)
    cycle_until()
    assert state(experiment) == "lost"


def test_code_that_cannot_be_sent_holds_up_no_later_experiment(submit, monkeypatch):
    bad, good = submit("true"), submit("true")
    make_fail(monkeypatch, shell, "run", lambda _, script: bad.key in script, CommandInterrupted)
    cycle_until(lambda: state(good) == "succeeded")
    assert state(bad) == "waiting"


def test_a_big_upload_goes_in_parts_between_other_work(submit, drive, commands, monkeypatch):
    monkeypatch.setattr(freeze, "UPLOAD_PART_BYTES", 20_000)
    text = os.urandom(60_000).hex()
    big, small = submit("cat data", {"data": text}), submit("true")
    turn()
    assert (big.jobs.count(), small.jobs.count()) == (0, 1)
    commands.cut("\nreceive ", after=True)
    drive()
    big.refresh_from_db()
    assert logs(big.runs.get()) == [text]
    assert not list(Path(big.directory).glob("upload*"))


def test_a_directory_too_big_to_search_delays_no_log(submit, drive, tmp_path, monkeypatch):
    slow = '[[ $PWD$* == *tfevents* && ! ${QBOARD_JOB_ID-} ]] && sleep 600; exec /usr/bin/find "$@"'
    (tmp_path / "find").write_text(f"#!/bin/bash\n{slow}\n")
    (tmp_path / "find").chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    monkeypatch.setattr(file_stats, "SEARCH_SECONDS", 1)
    experiment = submit("echo up; sleep 600")
    assert drive(lambda: "".join(logs(experiment.runs.get()))) == "up\n"


def test_a_journal_whose_size_nfs_hides_is_read_once_the_job_has_left(
    submit, drive, account, monkeypatch
):
    experiment = submit("true")
    run_unwatched(account)
    real = file_stats.take
    monkeypatch.setattr(
        file_stats,
        "take",
        lambda cycle, paths, **rest: real(cycle, [p for p in paths if "journal" not in p], **rest),
    )
    drive()
    assert state(experiment) == "succeeded"


def test_a_cancelled_run_does_not_wait_for_its_large_output_to_be_read(
    submit, drive, owner, monkeypatch
):
    Cluster.objects.update(grace_period=0)
    experiment = submit("seq 20000; sleep 600")
    with monkeypatch.context() as patch:
        patch.setattr(read_budget, "largest", lambda _: pipeline.FINGERPRINT + 16)
        drive(lambda: "".join(logs(experiment.runs.get())))
        wait_for(
            lambda: "20000" in Path(Stream.objects.get(kind="log").remote_path).read_text(), ""
        )
        actions.cancel(experiment, owner)
        drive(lambda: state(experiment) == "cancelled")
    drive()
    assert logs(experiment.runs.get())[0].split() == [str(n) for n in range(1, 20001)]


def test_a_refusal_leaves_no_job_that_was_already_sent_in_the_queue(
    submit, drive, pbs, commands, tmp_path, monkeypatch, account
):
    pbs.pause()
    experiment = submit(LEDGER, plan=[{"id": "a"}, {"id": "b"}])
    cycle = begin(account)
    freeze.freeze(cycle)
    dispatch.dispatch(cycle)
    first, second = Job.objects.all()
    Job.objects.filter(pk=first.pk).update(retry_at=timezone.now() + timedelta(hours=1))
    commands.cut("qsub", after=True)
    with pytest.raises(CommandInterrupted):
        send_jobs(cycle)
    lease.release(cycle)
    Job.objects.update(retry_at=None)
    wrap_qsub(tmp_path, monkeypatch, 'echo "qsub: Unknown queue" >&2; exit 170')
    drive()
    assert set(experiment.runs.values_list("reason", flat=True)) == {"refused"}
    assert Path(second.directory, "cancel").exists()
    assert any(str(call).startswith("qdel") for call in pbs.calls())


def test_shell_options_of_start_up_files_do_not_reach_the_job(submit, drive, tmp_path, monkeypatch):
    (tmp_path / "options").write_text("set -Cefu -o pipefail; shopt -s failglob; IFS=:\n")
    monkeypatch.setenv("BASH_ENV", str(tmp_path / "options"))
    good = submit("cat name", {"name": "x"}, setup="unset BASH_ENV", resources={"walltime": "1h"})
    bad = submit("exit 3")
    drive()
    assert (state(good), logs(good.runs.get())) == ("succeeded", ["x"])
    assert (bad.runs.get().reason, bad.runs.get().exit_code) == ("exit_code", 3)


def test_a_traced_set_up_shows_no_secret(submit, drive):
    experiment = submit("true", env={"SECRET": "hunter2"}, setup="set -Cx\necho ready")
    drive()
    said = b"".join(filestore.read(stream) for stream in Stream.objects.all())
    assert b"echo ready" in said
    assert b"hunter2" not in said
    assert state(experiment) == "succeeded"


def test_an_exit_status_survives_a_signal_to_the_whole_group():
    waiting = """
        trap '' TERM
        sleep infinity & helper=$!  # outlives the program, as the usage sampler does
        disown
        qboard_catch_signals; qboard_signal_tree() { :; }
        sh -c 'kill 0' & qboard_wait $!
        code=$?; kill -KILL $helper; exit $code
    """
    command = ["bash", "--norc", "-c", f"{remote.source('signals.sh')}\n{waiting}"]
    assert {subprocess.call(command, start_new_session=True) for _ in range(40)} == {143}
