"""The schedulers that share the name `qstat`. tests/qboard/test_connect.py has the real ones."""

import pytest

from clusters.connections.accounts import create_account
from clusters.models import Cluster
from clusters.selftest.detection import describe_cluster
from tests.services.standins import NAMES, StandIn


@pytest.mark.parametrize("name", NAMES)
def test_each_is_told_from_the_others_and_never_replaced_by_none(root, name, tmp_path, monkeypatch):
    server = StandIn(name, tmp_path)
    monkeypatch.setenv("PATH", server.env["PATH"])
    monkeypatch.setenv("SLURM_CONF", "/dev/null")
    monkeypatch.setenv("SCRATCH", "/tmp/scratch")
    cluster = Cluster.objects.create(name="site", transport="local")
    account = create_account(root, cluster, "root")
    server.stop()
    assert (describe_cluster(account, "").outcome, cluster.is_draft) == ("failed", True)
    server.start()
    assert describe_cluster(account, "").outcome == "passed"
    assert (cluster.scheduler, cluster.workdir, cluster.slots) == (name, "~/qboard", None)
    assert [queue.name for queue in cluster.queues.all()] == ["default", "short", "stopped"]


def test_a_scheduler_behind_a_module_is_not_taken_for_none(root, monkeypatch):
    monkeypatch.setenv("SLURM_CONF", "/dev/null")
    monkeypatch.setenv("BASH_FUNC_module%%", "() { printf 'gcc/12\\nslurm/23.02\\n' >&2; }")
    account = create_account(root, Cluster.objects.create(name="site", transport="local"), "root")
    assert describe_cluster(account, "").detail.endswith(" the module slurm/23.02.")
    assert account.cluster.is_draft
    assert describe_cluster(account, "direct").outcome == "passed"
