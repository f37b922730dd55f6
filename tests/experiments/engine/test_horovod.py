"""Real Horovod on two nodes of the test Slurm, submitted over SSH."""

import pytest

from clusters.models import Environment
from experiments.metrics import store
from experiments.queries import evidence
from tests.cast import logs
from tests.experiments.engine.live_runs import curves, submit_example

pytestmark = [pytest.mark.service, pytest.mark.slow]

SOURCES = ["n1/rank-0/logs", "n2/rank-1/logs"]

# Rank 1 fails first but leaves last, so that the first exit code is that of rank 0's echo.
CRASH = """\
import atexit, time, horovod.torch as hvd, torch
atexit.register(lambda: time.sleep(2 * rank))
hvd.init()
rank = hvd.rank()
hvd.allreduce(torch.ones(1))
if rank == 1:
    raise ValueError("shard 1 has no labels")
hvd.allreduce(torch.ones(1))
"""


@pytest.fixture
def train(submit, drive, connect, slurm, horovod):
    cluster = connect(slurm).cluster
    Environment.objects.create(cluster=cluster, name="horovod", conda=str(horovod))

    def train(steps, **changes):
        experiment = submit_example(submit, "horovod", {"steps": steps}, cluster="slurm", **changes)
        drive()
        return experiment.runs.get()

    return train


def test_the_example_trains_one_model_on_two_nodes(train):
    run = train(40)
    assert (run.state, run.warnings) == ("succeeded", []), run.message
    assert ["rank 0 of 2" in logs(run)[0], "rank 1 of 2" in logs(run)[1]] == [True, True]
    assert set(store.visible([run.pk]).values_list("source", "node", "rank")) == {
        (SOURCES[0], "n1", 0),
        (SOURCES[1], "n2", 1),
    }
    shown = curves(run)
    first, second = (dict(shown[source, "loss"]) for source in SOURCES)
    mean, others_mean = (dict(shown[source, "mean_loss"]) for source in SOURCES)
    assert list(mean) == list(range(1, 41))
    assert mean == others_mean
    for step, value in mean.items():
        assert first[step] != second[step]
        assert value == pytest.approx((first[step] + second[step]) / 2, rel=1e-6)
    assert run.objective == mean[40] < mean[1] / 4

    timeline = run.attempts.get().timeline
    assert timeline["operations"]["ALLREDUCE"] > 0
    assert {tensor["name"]: tensor["count"] for tensor in timeline["tensors"]}[
        "allreduce.loss"
    ] == 40
    assert evidence.findings(run) == []


def test_horovodrun_joins_the_nodes_and_passes_on_the_environment(train, test_cluster):
    test_cluster.allow_ssh_between_nodes()
    run = train(
        2,
        launcher="horovodrun",
        command='echo "$QBOARD_HOST $GREETING"; python -m train {{args}}',
        env={"GREETING": "it's $HOME"},
        timeline={"mark_cycles": True},
    )
    assert run.state == "succeeded", run.message
    for rank, log in enumerate(logs(run)):
        assert log.startswith(f"n{rank + 1} it's $HOME\n")
        assert f"rank {rank} of 2" in log
    assert {source for source, _ in curves(run)} == set(SOURCES)
    assert run.attempts.get().timeline["cycles"] > 0


def test_ranks_that_train_alone_are_noticed_although_they_succeed(train):
    run = train(2, launcher="srun")
    assert run.state == "succeeded", run.message
    [finding] = evidence.findings(run)
    assert finding.code == "ranks_alone"
    assert 'Rank 1 on n2 prints "rank 0 of 1"' in finding.evidence


def test_the_first_error_is_named_and_not_the_other_ranks_errors(train):
    run = train(0, command="python -c {{program}}", plan=[{"program": CRASH}])
    assert run.state == "failed"
    assert "Horovod has been shut down" in logs(run)[0]
    [finding] = evidence.findings(run)
    assert finding.evidence == "Rank 1 on n2: ValueError: shard 1 has no labels"
    assert "shard 1 has no labels" in run.message
