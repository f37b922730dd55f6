"""The stand-ins answer as the recorded servers did, and stage what the contract suite cannot."""

import re
import shlex
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import pytest

from clusters.schedulers import Cause, JobState, Verdict
from clusters.transports.local import LocalTransport
from tests.clusters.schedulers.recordings import read, recording
from tests.clusters.schedulers.sites import OVER, Site
from tests.services import standins, wait_for

FOREVER = "echo yes >>started; sleep 600"
pytestmark = pytest.mark.slow


def on(*names):
    return pytest.mark.parametrize("site", names or standins.NAMES, indirect=True)


@pytest.fixture
def site(request, tmp_path):
    with closing(standins.start(request.param, tmp_path)) as server:
        site = Site(request.param, LocalTransport(), str(tmp_path / "work"), pause=0.1)
        site.server, site.environment, site.queue = server, server.env, server.queue
        with closing(site):
            yield site


def shape(answer):
    """An answer without what differs from run to run: numbers, and users' and queues' names."""
    text = b"|".join(answer[1:]).decode()
    return answer[0], re.sub(r"\d+|(?<=user )\w+|(?<=, queue )\w+", "_", text)


def assert_answers_like(site, name, command):
    assert shape(site.ask(command)) == shape(recording(site.scheduler, name).answer)


def assert_record_is_like(site, job, name):
    """The same attributes in the same order, and the same values where they tell the state."""
    pro = site.scheduler == "pbspro"
    outputs = (
        site.ask(f"qstat -f {'-x' * pro} {job.id}")[1],
        recording(site.scheduler, f"{name}_{'xf' if pro else 'f'}").answer[1],
    )
    ours, real = (dict(re.findall(r"(?m)^    (\S+) = (.*)", text.decode())) for text in outputs)
    assert [key for key in real if key in ours] == [key for key in ours if key in real]
    assert ours.keys() - real.keys() <= {"comment"}
    for key in ("job_state", "Exit_status", "exit_status", "substate", "run_count", "start_count"):
        assert ours.get(key) == real.get(key), key
    assert b"\n\t" in outputs[0]
    assert all(len(line) <= 78 + pro for text in outputs for line in text.splitlines())


@on("pbspro")
def test_a_job_does_not_run_the_developers_profile(site, tmp_path_factory):
    request = site.prepare('printf %s "$HOME" >home.part; mv home.part home')
    site.send(request)
    written = Path(request.directory, "home")
    wait_for(written.exists, "the job")
    assert Path(written.read_text()).parent == tmp_path_factory.getbasetemp()


@on("pbspro", "torque")
def test_records_are_like_the_real_ones(site):
    failing, running = site.submit("exit 3"), site.submit(FOREVER)
    overdue, held = site.submit(FOREVER, walltime=1), site.submit("true", directives=("-h",))
    site.read(running, "started")
    assert_record_is_like(site, running, "job_running")
    assert_record_is_like(site, held, "job_held")
    site.server.pause()
    site.server.requeue(running.id)
    site.reach(running, JobState.QUEUED)
    assert_record_is_like(site, running, "job_requeued")
    site.cancel([held])
    for job, name in ((failing, "failed_exit3"), (held, "deleted_queued")):
        site.reach(job, *OVER)
        assert_record_is_like(site, job, f"job_{name}")
    site.server.resume()
    assert site.ending(overdue).cause is Cause.WALLTIME
    assert_record_is_like(site, overdue, "job_killed_walltime")


@on("pbspro", "torque")
def test_complaints_are_like_the_real_ones(site):
    job = site.submit("true")
    site.reach(job, *OVER)
    script, unknown = f"{job.directory}/job.sh", re.sub(r"^\d+", "999999", job.id)
    suffix = "xf" if site.scheduler == "pbspro" else "f"
    assert_answers_like(site, f"only_unknown_{suffix}", f"qstat -{suffix} {unknown}")
    assert_answers_like(site, "qdel_unknown", f"qdel {unknown}")
    assert_answers_like(site, "qdel_finished", f"qdel {job.id}")
    assert_answers_like(site, "qsub_ok_file", f"qsub {script}")
    assert_answers_like(site, "qsub_unknown_queue", f"qsub -q nosuch {script}")
    assert_answers_like(site, "qsub_walltime_over_max", f"qsub -l walltime=99:00:00 {script}")
    if site.scheduler == "pbspro":
        assert_answers_like(site, "finished_without_x_f", f"qstat -f {job.id}")
        site.server.keep_history(False)
        assert_answers_like(site, "nohistory_xf_running", f"qstat -xf {job.id}")
        assert_answers_like(site, "nohistory_qselect_x", "qselect -x")
    site.server.limit(0)
    assert_answers_like(site, "qsub_user_queued_limit", f"qsub {script}")
    site.server.stop()
    assert_answers_like(site, "server_down_qsub", f"qsub {script}")


@on("cobalt")
def test_cobalts_answers_are_like_the_public_ones(site, shared):
    def check(name, command=None):
        case = read(shared / "schedulers/cobalt" / f"{name}.json")
        assert shape(site.ask(command or shlex.join(case.argv))) == shape(case.answer)

    for name in ("qstat-empty-queue", "qstat-long-empty-queue", "qstat-all-ids-unknown"):
        check(name)
    check("qdel-unknown-id")
    script = site.prepare("true").script
    check("qsub-plain", f"qsub {script}")
    check("qsub-too-many-nodes", f"qsub -n 49152 {script}")
    site.server.limit(0)
    check("qsub-queue-limit", f"qsub {script}")
    site.server.stop()
    check("qstat-server-unreachable")


@on()
def test_a_limit_defers_a_job_until_another_has_left(site):
    site.server.limit(1)
    first, second = site.submit("true", queue=site.server.waiting_queue), site.prepare("true")
    assert site.status(first).comment
    assert site.send(second)[0].verdict is Verdict.DEFERRED
    assert {queue.max_jobs for queue in site.queues()} == {1}
    site.cancel([first])
    site.reach(first, *OVER)
    assert site.send(second)[0].verdict is Verdict.ACCEPTED


@on()
def test_a_requeued_job_runs_again_under_its_id(site):
    job = site.submit(FOREVER)
    site.read(job, "started")
    site.server.requeue(job.id)
    site.wait(lambda: site.read(job, "started") == "yes\nyes\n", "the second run")
    status = site.status(job)
    assert (status.state, status.exit_code) == (JobState.RUNNING, None)
    assert status.run_count == (None if site.scheduler == "cobalt" else 2)


@on()
def test_a_job_that_has_ended_is_still_found(site):
    job = site.submit("true")
    site.reach(job, *OVER)
    assert site.find([replace(job, id="")]) == {job.name: job.id}


@on()
def test_a_recycled_id_is_not_cancelled(site):
    other, ours = (site.submit("true", directives=("-h",)) for _ in range(2))
    site.cancel([replace(other, name="qb-earlier"), ours])
    site.reach(ours, *OVER)
    assert site.status(other).state is JobState.HELD


@on()
@pytest.mark.parametrize("history", [True, False])
def test_a_poll_of_thousands_of_ids_is_one_call(site, history):
    site.server.keep_history(history)
    job = site.submit("true", directives=("-h",))
    before = len(site.server.calls())
    statuses = site.statuses([job.id, *(re.sub(r"^\d+", str(n), job.id) for n in range(200, 2200))])
    assert len(site.server.calls()) == before + 1
    assert (len(statuses), statuses[job.id].state) == (2001, JobState.HELD)


@on("pbspro", "torque")
def test_without_history_an_ended_job_is_gone_and_a_live_one_is_found(site):
    site.server.keep_history(False)
    ended, live = site.submit("exit 3"), site.submit("true", directives=("-h",))
    assert site.reach(ended, *OVER).state is JobState.GONE
    assert site.history([ended]) == {}
    assert site.find([ended, live]) == {live.name: live.id}


@on("pbspro")
def test_a_pbspro_too_old_for_one_request_is_asked_id_by_id(site, tmp_path):
    real, old = site.run("command -v qstat").stdout.decode().strip(), tmp_path / "qstat"
    refusal = "echo 'qstat: invalid option' >&2; exit 2"
    old.write_text(f'#!/bin/sh\n[ "$1" != -E ] || {{ {refusal}; }}\nexec {real} "$@"\n')
    old.chmod(0o755)
    site.environment = {"PATH": f"{tmp_path}:{site.server.env['PATH']}"}
    ended, live = site.submit("exit 3"), site.submit("true", directives=("-h",))
    assert site.ending(ended).exit_code == 3
    statuses = site.statuses([ended.id, live.id])
    assert [status.state for status in statuses.values()] == [JobState.GONE, JobState.HELD]
