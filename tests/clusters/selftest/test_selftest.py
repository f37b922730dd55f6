from datetime import timedelta

import pytest

from clusters.models import Queue, Usage
from clusters.selftest import probes, tiny_job
from tests.clusters.pages import self_test
from tests.services import wait_for


@pytest.mark.parametrize(
    ("free", "inodes", "outcome"),
    [
        (2**40, 10**6, "passed"),
        (2**40, None, "passed"),
        (2**40, 0, "failed"),
        (0, 10**6, "failed"),
        (2**28, 10**6, "warning"),
    ],
)
def test_space_counts_bytes_and_inodes(free, inodes, outcome):
    assert probes.rate_free_space(free, inodes).outcome == outcome


@pytest.mark.service
@pytest.mark.usefixtures("worker")
class TestOverSsh:
    def test_an_unreachable_host_fails_the_first_step(self, ada_client, account_on, sshd):
        account = account_on(sshd)
        sshd.stop()
        outcomes, text = self_test(ada_client, account)
        assert outcomes == {"REACH": "failed"}
        assert "Connection refused" in text

    def test_shell_noise_is_quoted_as_text(self, ada_client, account_on, sshd):
        (sshd.home / ".bashrc").write_text("echo '<b>Welcome</b>'\n")
        outcomes, text = self_test(ada_client, account_on(sshd, paused=True))
        assert (outcomes["NOISE"], outcomes["WORKDIR"]) == ("warning", "passed")
        assert "<b>Welcome</b>" in text

    def test_a_missing_scheduler_is_named(self, ada_client, account_on, sshd):
        (sshd.home / ".bash_profile").write_text("PATH=/nowhere\n")
        outcomes, text = self_test(ada_client, account_on(sshd, scheduler="slurm"))
        assert outcomes["SCHEDULER"] == "failed"
        assert "sbatch: command not found" in text

    def test_an_unwritable_directory_stops_the_test(self, ada_client, account_on, sshd):
        (sshd.home / "file").touch()
        outcomes, text = self_test(ada_client, account_on(sshd, workdir="~/file/{user}"))
        assert (outcomes["WORKDIR"], "JOB" in outcomes) == ("failed", False)
        assert f"Cannot write in ~/file/{sshd.user}" in text

    @pytest.mark.parametrize(
        ("fields", "queue", "said"),
        [
            ({"paused": True}, {}, "has paused"),
            ({"needs_allocation": True}, {}, "Fill in Account to charge"),
            ({}, {"name": "big", "min_nodes": 128}, "would cost 128 nodes"),
            ({}, {"name": "FILL-IN-gpu"}, "its real name"),
        ],
    )
    def test_no_job_is_sent_that_should_not_be(
        self, ada_client, account_on, sshd, fields, queue, said
    ):
        account = account_on(sshd, **fields)
        if queue:
            Queue.objects.create(cluster=account.cluster, **queue)
        outcomes, text = self_test(ada_client, account)
        assert outcomes["JOB"] != "passed"
        assert said in text
        assert Usage.objects.get().scheduler_calls == 1  # the version


@pytest.mark.service
@pytest.mark.slow
@pytest.mark.usefixtures("worker")
class TestOnSchedulers:
    @pytest.fixture
    def account(self, account_on, test_cluster):
        return account_on(test_cluster, scheduler="slurm", workdir="~/self-tests", grace_period=0)

    @pytest.mark.parametrize("name", ["slurm", "gridengine"])
    def test_the_tiny_job_runs_on_a_node(self, ada_client, account, test_cluster, request, name):
        service = request.getfixturevalue(name)
        account.cluster.scheduler, account.cluster.options = name, service.options
        account.cluster.save()
        limit = timedelta(minutes=2)
        Queue.objects.create(cluster=account.cluster, name=service.queue, max_walltime=limit)
        outcomes, text = self_test(ada_client, account)
        assert outcomes["JOB"] == "passed", text
        assert "ran on n1" in text or "ran on n2" in text
        assert list((test_cluster.home / "self-tests").iterdir()) == []

    def test_a_refusal_is_in_the_schedulers_words(self, ada_client, account, slurm):
        Queue.objects.create(cluster=account.cluster, name="nonesuch")
        outcomes, text = self_test(ada_client, account)
        assert outcomes["JOB"] == "failed"
        assert "invalid partition" in text.lower()

    def test_a_directory_that_nodes_do_not_share_fails(self, ada_client, account, slurm):
        account.workdir = "/tmp/unshared"
        account.save()
        outcomes, text = self_test(ada_client, account)
        assert (outcomes["WORKDIR"], outcomes["JOB"]) == ("passed", "failed")
        assert "compute nodes share" in text

    def test_a_job_that_never_starts_is_cancelled(self, ada_client, account, slurm, monkeypatch):
        monkeypatch.setattr(tiny_job, "PATIENCE", 0)
        Queue.objects.create(cluster=account.cluster, name="batch", directives="--hold")
        outcomes, text = self_test(ada_client, account)
        assert outcomes["JOB"] == "warning"
        job_id = text.partition(" is held")[0].split()[-1]
        listed = f"squeue -h -j {int(job_id)}"
        wait_for(lambda: not slurm.cluster.run(listed).stdout, "the job to leave the queue")
