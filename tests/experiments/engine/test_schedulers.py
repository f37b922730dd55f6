"""The engine on each scheduler: the real Slurm and Grid Engine over SSH, and the stand-ins."""

import subprocess
import time
from pathlib import Path

import pytest
from django.utils.html import escape

from clusters.connections.accounts import create_account
from clusters.models import Cluster
from experiments.models import Job
from experiments.services import actions
from tests.cast import logs, turn
from tests.services import standins

real = pytest.mark.parametrize("site", ["slurm", "gridengine"], indirect=True)


@pytest.fixture
def site(request, connect):
    site = request.getfixturevalue(request.param)
    connect(site)
    return site


@pytest.mark.service
@real
def test_runs_end_with_their_true_cause(submit, drive, site):
    on = {"cluster": site.scheduler}
    fine = submit("echo $QBOARD_TEST_MODULE; cat a", {"a": "x"}, modules="qboard-test/1.0", **on)
    crash = submit("echo 'ValueError: bad shape' >&2; exit 99", **on)
    no_module = submit("true", modules=["qboard-test/1.0", "cuda/99"], **on)
    refused = submit("true", resources={"queue": "nosuchqueue"}, plan=[{"n": 1}, {"n": 2}], **on)
    drive()
    assert (fine.runs.get().state, logs(fine.runs.get())) == ("succeeded", ["loaded\nx"])
    run = crash.runs.get()
    assert (run.state, run.exit_code, run.attempts.count()) == ("failed", 99, 1)
    assert "ValueError: bad shape" in run.message
    assert no_module.runs.get().reason == "module"
    assert "cuda/99" in no_module.runs.get().message
    for run in refused.runs.all():
        assert (run.state, run.reason) == ("failed", "refused")
        assert "nosuchqueue" in run.message


@pytest.mark.service
@real
def test_cancelling_empties_the_scheduler(submit, drive, site, owner):
    whole = {"nodes": 2, "cpus_per_rank": 4}
    experiment = submit(
        "echo up; sleep 600",
        cluster=site.scheduler,
        launcher="mpirun",
        resources=whole,
        plan=[{"id": "first"}, {"id": "second"}],
    )
    first, second = experiment.runs.all()
    explained = Job.objects.filter(state="queued").exclude(comment="")
    drive(lambda: logs(first) == ["up\n", "up\n"] and explained.exists())
    second.refresh_from_db()
    assert (second.state, second.reason) == ("queued", "pending")
    assert second.message
    actions.cancel(experiment, owner)
    drive()
    assert list(experiment.runs.values_list("state", flat=True)) == ["cancelled"] * 2
    assert logs(second) == []
    listing = {"slurm": "squeue -h -t pending,running", "gridengine": "qstat"}[site.scheduler]
    assert "qb-" not in site.cluster.run(listing).stdout
    for node in site.cluster.nodes:
        drive(
            lambda node=node: (
                not site.cluster.admin("pgrep -fx 'sleep 600'", node=node, check=False).stdout
            )
        )


@pytest.mark.service
def test_grid_engine_s_walltime_kill_is_named(submit, drive, connect, gridengine):
    connect(gridengine)
    experiment = submit("sleep 600", cluster="gridengine", resources={"walltime": "00:00:03"})
    drive()
    run = experiment.runs.get()
    assert (run.state, run.reason) == ("failed", "walltime")


@pytest.mark.service
def test_slurm_s_requeue_is_a_new_attempt(submit, drive, connect, slurm):
    connect(slurm)
    command = "if mkdir ../once 2>/dev/null; then echo one; sleep 600; else echo two; fi"
    run = submit(command, cluster="slurm", launcher="srun").runs.get()
    drive(lambda: logs(run) == ["one\n"])
    job_id = Job.objects.get().scheduler_id
    slurm.cluster.admin(f"scontrol requeue {job_id}")
    drive(lambda: run.attempts.count() == 2)
    run.refresh_from_db()
    assert run.state == "queued"
    time.sleep(1.5)  # slurmd refuses a job in the second in which it ended it
    # Slurm puts the start off once more when the first has completed, so this is repeated.
    hurry = f"scontrol update job={job_id} StartTime=now"
    drive(lambda: slurm.cluster.admin(hurry, check=False) and len(logs(run)) == 2)
    drive()
    run.refresh_from_db()
    assert (run.state, logs(run)) == ("succeeded", ["one\n", "two\n"])


@pytest.mark.slow
@pytest.mark.parametrize("name", ["pbspro", "torque", "cobalt"])
def test_the_pbs_family_and_cobalt(submit, drive, owner, tmp_path, monkeypatch, request, name):
    site = standins.start(name, tmp_path)
    request.addfinalizer(site.close)
    for variable, value in site.env.items():
        monkeypatch.setenv(variable, value)
    Cluster.objects.update(scheduler=name, slots=None, options=site.options, grace_period=30)
    resources = {"walltime": "10m"}
    fine, crash, stopped, deleted = (
        submit(command, resources=resources)
        for command in ("true", "exit 3", "sleep 600", "sleep 600")
    )
    drive(lambda: stopped.runs.get().state == deleted.runs.get().state == "running")
    actions.cancel(stopped, owner)
    subprocess.check_call(["qdel", deleted.jobs.get().scheduler_id])
    drive()
    assert [(e.runs.get().state, e.runs.get().reason) for e in (fine, crash, stopped, deleted)] == [
        ("succeeded", ""),
        ("failed", "exit_code"),
        ("cancelled", "cancelled"),
        ("failed", "cancelled"),
    ]


@pytest.fixture
def workstation(account, sshd):
    """A machine with no scheduler, over SSH."""
    cluster = Cluster.objects.create(
        name="desk",
        host="127.0.0.1",
        port=sshd.port,
        host_keys="\n".join(sshd.host_keys),
        scheduler="direct",
        workdir=f"{sshd.home}/qboard",
        max_polls_per_minute=10**6,
    )
    made = create_account(account.user, cluster, sshd.user)
    made.allow = lambda: sshd.authorize(made.public_key)
    return made


@pytest.mark.service
def test_a_job_outlives_the_connection_and_an_outage(submit, drive, workstation, sshd):
    workstation.allow()
    experiment = submit("echo up; until [ -e go ]; do sleep 0.1; done; echo done", cluster="desk")
    run = experiment.runs.get()
    drive(lambda: logs(run) == ["up\n"])
    assert sshd.logins() == 1
    sshd.stop()
    later = submit("true", cluster="desk")
    Path(run.attempts.get().directory, "go").touch()
    drive(lambda: later.runs.get().reason == "unreachable")
    assert experiment.runs.get().state == "running"
    assert str(sshd.port) in later.runs.get().message
    sshd.start()
    drive()
    assert (logs(run), later.runs.get().state) == (["up\ndone\n"], "succeeded")


@pytest.mark.service
@pytest.mark.parametrize("reason", ["login_refused", "host_key", "unreachable"])
def test_a_cluster_that_cannot_be_used_shows_why_and_loses_nothing(
    submit, workstation, sshd, client, reason
):
    if reason == "host_key":
        workstation.allow()
        sshd.change_host_key()
    elif reason == "unreachable":
        sshd.stop()
    experiment = submit("true", cluster="desk")
    turn()
    first = experiment.runs.get().message
    turn()
    run = experiment.runs.get()
    assert (run.state, run.reason) == ("waiting", reason)
    client.force_login(workstation.user, "django.contrib.auth.backends.ModelBackend")
    assert escape(first) in client.get(run.get_absolute_url()).text
