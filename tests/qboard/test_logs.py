import json
import os
import subprocess

import pytest

from experiments.files import filestore, segments
from experiments.models import Run, Stream
from qboard.logs import CUT
from tests.factories.experiments import add_attempt, add_stream, grow
from tests.services.portal import QBOARD


def add_log(run, rank, data, **fields):
    return add_stream(run, "log", data, rank=rank, path=f"{run.attempts.count()}/{rank}", **fields)


def test_logs_are_chosen_by_rank_and_attempt(web, run):
    add_log(run, 0, b"old\n")
    add_attempt(run)
    add_log(run, 1, b"\x1b[31mone\x1b[0m\x07\r\n10%\r100%\nunended")
    add_log(run, 0, b"zero\n", tail=b"the end\n")
    add_stream(run, "launch_log", b"module loaded\n")
    add_stream(run, "job_log", b"prologue\n", attempt=None)
    assert web.qboard("logs", run.pk).stdout.splitlines() == [
        *("[job] prologue", "[launch] module loaded"),
        *("[rank 0] zero", f"[rank 0] {CUT}", "[rank 0] the end"),
        *("[rank 1] one ", "[rank 1] 100%", "[rank 1] unended"),
    ]
    assert web.qboard("logs", run.pk, "--rank", 0, "--attempt", 1).stdout == "old\n"
    line = web.json("logs", "--experiment", run.experiment_id, "--attempt", 1)
    assert line == {"text": "old", "kind": "log", "rank": 0, "host": "", "attempt": 1}
    for option in ("rank", "attempt"):
        result = web.qboard("logs", run.pk, f"--{option}", 7)
        assert (result.exit_code, f"has no {option} 7" in result.stderr) == (2, True)


def test_a_log_longer_than_one_answer_comes_whole(web, run):
    lines = [f"{number} {'é' * 1000}" for number in range(600)]
    add_log(run, 0, "\n".join(lines).encode())
    assert web.qboard("logs", run.pk, "--rank", 0).stdout.splitlines() == lines


def test_follow_prints_each_line_once_through_a_restart_and_a_retry(web, run):
    def more(data):
        return lambda: grow(Stream.objects.last(), data)

    def fail():
        more(b"last")()
        Run.objects.update(state="failed", message="Exit code 3.")

    steps = [
        lambda: add_log(run, 0, b"a\ncaf\xc3"),
        *(web.stop, more(b"\xa9\r"), web.start, more(b"\ncut")),
        lambda: (add_attempt(run), add_log(run, 0, b"again\n")),
        fail,
    ]
    result = web.qboard("logs", "-f", run.pk, "--json", meanwhile=steps)
    lines = [(it["attempt"], it["text"]) for it in map(json.loads, result.stdout.splitlines())]
    assert lines == [(1, "a"), (1, "café"), (1, "cut"), (2, "again"), (2, "last")]
    assert (result.exit_code, "failed. Exit code 3." in result.stderr) == (1, True)


@pytest.mark.slow
def test_a_closed_pipe_is_quiet(web, run):
    add_log(run, 0, b"line\n")
    reading, writing = os.pipe()
    os.close(reading)
    done = subprocess.run([QBOARD, "logs", str(run.pk)], stdout=writing, stderr=subprocess.PIPE)
    os.close(writing)
    assert (
        done.stderr.decode()
        == f"Run {run.pk} (run-1) of experiment {run.experiment_id}: running.\n"
    )


def test_follow_goes_on_past_the_cap_and_shows_what_it_missed(web, run, monkeypatch):
    monkeypatch.setattr(segments, "SIZE", 8)
    monkeypatch.setattr(filestore, "MAX_LOG_BYTES", 4 * segments.LEAST_CHARGE)

    def more(*numbers):
        return lambda: grow(Stream.objects.last(), b"".join(b"line %02d\n" % it for it in numbers))

    add_log(run, 0, b"")
    steps = [more(0, 1, 2, 3), more(4, 5), more(*range(6, 11))]
    steps.append(lambda: Run.objects.update(state="succeeded"))
    result = web.qboard("logs", "-f", run.pk, "--rank", 0, meanwhile=steps)
    lines = [line for line in result.stdout.splitlines() if line]
    assert lines.pop(6).startswith("[qboard does not keep 16\xa0bytes")
    assert lines == [f"line {number:02}" for number in (*range(6), 8, 9, 10)]
