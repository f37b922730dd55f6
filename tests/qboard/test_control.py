"""The commands that pause, resume, rerun, extend and compare, and those for clusters."""

from datetime import timedelta

from clusters.models import Cluster
from tests.factories import jobs
from tests.factories.experiments import add_experiment, add_run


def test_an_experiment_is_paused_resumed_and_extended(web, account, project):
    search = jobs.change(add_experiment(account, project, search=jobs.SEARCH), budget=2)
    add_run(search, "first", {"lr": 0.5})
    assert web.json("pause", search.pk)["state"] == "paused"
    assert web.qboard("resume", search.pk).stdout.endswith(": running. Runs: 1 running.\n")
    again = web.qboard("resume", search.pk)
    assert (again.exit_code, again.stderr) == (1, "It is not paused.\n")
    assert web.qboard("extend", search.pk, 3).stdout.endswith("may make 5 runs.\n")
    assert web.qboard("extend", search.pk, 0).exit_code == 2
    assert web.qboard("pause", 999).stderr == "There is no experiment 999 that you may see.\n"


def test_one_run_is_rerun_and_held(web, sweep):
    failed = sweep.runs.get(label="wild")
    failed.attempts.update(is_open=False)
    assert web.json("rerun", "--run", failed.pk)["state"] == "waiting"
    assert "Paused by" in web.qboard("pause", "--run", failed.pk).stdout
    assert web.json("resume", "--run", failed.pk)["message"] == ""
    assert web.qboard("rerun", sweep.pk).stderr.startswith("No run has failed")


def test_compare_shows_what_differs(web, sweep):
    slow, _, wild = sweep.runs.order_by("pk").values_list("pk", flat=True)
    rows = [line.split() for line in web.qboard("compare", slow, wild).stdout.splitlines()]
    assert rows[:2] == [["RUN", str(slow), str(wild)], ["Label", "slow", "wild"]]
    assert ["params.lr", "0.001", "10"] in rows
    assert rows[-1][0::3] == ["params.net", "-"]
    assert [run["id"] for run in web.json("compare", wild, slow)["runs"]] == [wild, slow]
    assert web.qboard("compare", slow, slow).exit_code == 2
    assert "no run 999" in web.qboard("compare", slow, 999).stderr


def test_clusters_are_listed_and_accounts_managed(web):
    cluster = Cluster.objects.create(name="hpc", scheduler="slurm")
    cluster.queues.create(name="gpu", is_default=True, max_walltime=timedelta(hours=36))
    rows = [line.split() for line in web.qboard("clusters").stdout.splitlines()]
    assert ["hpc", "slurm", "not", "set", "up", "gpu", "(default)"] in rows
    assert "36:00:00" in web.qboard("clusters", "HPC").stdout
    assert web.qboard("clusters", "hcp").stderr.startswith("There is no cluster hcp. Choose from")

    added = web.qboard("accounts", "add", "hpc", "ada", "--allocation", "p1")
    assert added.stdout == f"{cluster.accounts.get().public_key} qboard\n"
    changed = web.json("accounts", "set", "hpc", "--workdir", "/work/{user}")
    assert (changed["allocation"], changed["workdir"]) == ("p1", "/work/ada")
    assert changed in web.json("accounts")
    assert web.qboard("accounts", "set", "hpc", "--login", "a b").exit_code == 2
    assert web.qboard("accounts", "rm", "hpc").exit_code == 0
    assert "You have no account on hpc." in web.qboard("accounts", "test", "hpc").stderr
