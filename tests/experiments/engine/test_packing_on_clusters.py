"""Packed jobs on the real test schedulers, over SSH."""

import pytest

from experiments.services import actions
from tests.cast import logs
from tests.experiments.engine.multi_run import (
    GATE,
    SIGN,
    assert_each_attempt_ran_once,
    ledger,
    release,
    rows,
    states,
)

pytestmark = [pytest.mark.service, pytest.mark.slow]


@pytest.fixture
def packed(submit, connect):
    """packed(site, command, labels) on both nodes. Each attempt must have run exactly once."""

    def packed(site, command, labels, runs_per_node=1, resources=(), **keys):
        connect(site)
        return submit(
            command,
            cluster=site.scheduler,
            plan=rows(*labels),
            pack={"nodes": 2, "walltime": "10m", "runs_per_node": runs_per_node},
            resources={"walltime": "3m", **dict(resources)},
            **keys,
        )

    return packed


@pytest.mark.parametrize(
    ("scheduler", "launcher"),
    [("slurm", "plain"), ("slurm", "srun"), ("slurm", "mpirun"), ("gridengine", "plain")],
)
def test_slots_share_both_nodes_and_one_run_is_cancelled_alone(
    request, packed, drive, owner, scheduler, launcher
):
    site = request.getfixturevalue(scheduler)
    child = '(exec -a "child-$QBOARD_RUN_LABEL" sleep 600) &'
    command = f"hostname; {SIGN} [ $QBOARD_RUN_LABEL != f ] || kill -KILL $$; {child} {GATE}"
    experiment = packed(site, command + "kill $!", "abcdefghij", 2, launcher=launcher)
    drive(lambda: len(ledger(experiment)) == 4 and states(experiment)["running"] == 4)
    victim = next(run for run in experiment.runs.all() if run.attempts.get().hosts == ["n2"])

    def is_there():
        return f"child-{victim}" in site.cluster.admin("ps -eo args", node="n2").stdout

    drive(is_there)
    actions.cancel_run(victim, owner)
    drive(lambda: states(experiment)["cancelled"] and not is_there())
    release(experiment)
    drive()
    assert states(experiment) == {"succeeded": 8, "failed": 1, "cancelled": 1}
    runs = list(experiment.runs.all())
    hosts = [logs(run)[0].split()[0] for run in runs]
    assert hosts == [run.attempts.get().hosts[0] for run in runs]
    assert sorted(hosts[:4]) == ["n1", "n1", "n2", "n2"]
    assert (experiment.runs.get(label="f").exit_code, experiment.jobs.count()) == (137, 1)
    assert_each_attempt_ran_once(experiment)


@pytest.mark.parametrize("launcher", ["srun", "mpirun"])
def test_runs_span_nodes(packed, drive, slurm, launcher):
    resources = {"nodes": 2, "ranks_per_node": 2}
    experiment = packed(slurm, "hostname", "abc", resources=resources, launcher=launcher)
    drive()
    assert [logs(run) for run in experiment.runs.all()] == [["n1\n"] * 2 + ["n2\n"] * 2] * 3
    assert (states(experiment), experiment.jobs.count()) == ({"succeeded": 3}, 1)


def test_a_requeued_job_goes_on_with_its_runs_each_on_its_own_gpu(packed, drive, slurm):
    command = f"echo $(hostname) $CUDA_VISIBLE_DEVICES; {SIGN} [ {{{{id}}}} = a ] || {{ {GATE} }}"
    experiment = packed(slurm, command, "abcd", resources={"gpus_per_node": 1})
    drive(lambda: len(ledger(experiment)) == 3 and states(experiment)["succeeded"])
    job = experiment.jobs.get()
    slurm.cluster.admin(f"scontrol requeue {job.scheduler_id}")
    drive(lambda: experiment.jobs.get().state == "queued")
    release(experiment)

    def hurry():  # Slurm would hold it back for two minutes
        slurm.cluster.admin(f"scontrol update job={job.scheduler_id} starttime=now", check=False)
        return experiment.jobs.get().started_at

    drive(hurry)
    drive()
    assert (states(experiment), experiment.jobs.count()) == ({"succeeded": 4}, 1)
    assert [run.attempts.count() for run in experiment.runs.all()] == [1, 2, 2, 1]
    assert {logs(run)[0] for run in experiment.runs.all()[1:3]} == {"n1 0\n", "n2 0\n"}
    assert_each_attempt_ran_once(experiment)
