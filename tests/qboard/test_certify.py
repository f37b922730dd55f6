"""`qboard certify`: once for real on Slurm, and its verdicts on what a sound cluster never does."""

import json

import pytest

from qboard.certification import CHECKS
from qboard.certification.settings import Settings
from tests.qboard.test_connect import succeeds, write_config
from tests.services import program

TWO_NODES = Settings("hpc", "gridengine", "", "", "", nodes=2, short=60, usual=300)


@pytest.mark.service
@pytest.mark.slow
@pytest.mark.timeout(600)
def test_slurm_is_certified_but_for_a_broken_launcher_and_nothing_remains(
    new_portal, tmp_path, test_cluster, slurm
):
    program("mpirun", "openmpi-bin")
    config, public = write_config(tmp_path, hpc=test_cluster)
    test_cluster.authorize(public)
    portal = new_portal(XDG_CONFIG_HOME=str(tmp_path)).start()
    work = test_cluster.workdir / "certify"
    succeeds(portal.qboard("connect", "hpc", "--ssh-config", config, "--workdir", work))
    [cluster] = [it for it in portal.get("clusters/")["results"] if it["name"] == "hpc"]
    portal.api.patch(f"clusters/{cluster['id']}/", json={"poll_interval": 5}).raise_for_status()
    test_cluster.run("""
        mkdir broken; printf '#!/bin/sh\\necho no route to n2; exit 1' >broken/horovodrun
        chmod +x broken/horovodrun
    """)
    setup = f"export PATH={test_cluster.workdir}/broken:$PATH"
    succeeds(portal.qboard("environments", "set", "own", "--cluster", "hpc", "--setup", setup))

    typo = portal.qboard("certify", "hpc", "--queue", "bach")
    assert (typo.returncode, "Choose from batch, debug" in typo.stderr) == (2, True)
    done = portal.qboard("certify", "hpc", "--environment", "own", "--json")
    checks = {it["check"]: it for it in json.loads(done.stdout)["checks"]}
    assert {name: it["outcome"] for name, it in checks.items()} == {
        **dict.fromkeys(CHECKS, "passed"),
        "horovodrun": "failed",
        "torchrun": "skipped",
        "aprun": "skipped",
    }, done.stderr
    assert checks["srun"]["detail"] == "It started rank 0 on n1, rank 1 on n2."
    assert "no route to n2" in checks["horovodrun"]["detail"]
    assert "What to do: Except under PBS, horovodrun needs ssh" in done.stderr
    assert done.returncode == 1
    assert (portal.get("experiments/", cluster="hpc")["results"], list(work.iterdir())) == ([], [])


def run(*lines, state="succeeded", **fields):
    usual = {"reason": "", "message": "", "exit_code": 0, "diagnosis": [], "metrics": {}}
    usual |= {"params": {"code": 0}, "attempts": [{"job": 1}]}
    return usual | {"state": state, "lines": [f"certify: {line}" for line in lines], **fields}


@pytest.mark.parametrize(
    ("check", "runs", "said"),
    [
        ("job", [run("rank 0 on a", state="failed", reason="exit_code", exit_code=3)], "metric"),
        ("job", [run(state="failed", reason="refused", message="No account")], "--allocation"),
        ("mpirun", [run("rank 0 on a", "rank 1 on a")], "option mpi_pe"),
        ("mpirun", [run("rank 0 on a", "rank 0 on b")], "only one MPI"),
        ("packing", [run("rank 0 on a"), run("rank 0 on a")], "only on a"),
        ("packing", [run("rank 0 on a"), run("rank 0 on b", attempts=[{"job": 2}])], "2 jobs"),
        ("packing", [run("rank 0 on a"), run("rank 0 on b", params={"code": 3})], "succeeded"),
        ("cancel", [run(state="cancelled", seconds=310)], "until its walltime"),
        ("walltime", [run()], "enforce walltimes"),
        ("walltime", [run(state="failed", reason="signal")], "keep ended jobs"),
        ("continuation", [run(state="failed", reason="walltime")], "must get its warning"),
    ],
)
def test_a_wrong_outcome_fails_its_check_with_advice(check, runs, said):
    result = CHECKS[check].judge(TWO_NODES, runs)
    assert (result.outcome, said in result.detail + result.remedy) == ("failed", True)


def queue(name, **limits):
    return {"name": name, "is_default": False, "min_nodes": None, "max_nodes": None} | limits


@pytest.mark.parametrize(
    ("scheduler", "queues", "named", "expected"),
    [
        ("direct", [], "", ("", 1, 60, 300)),
        ("slurm", [], "any", ("any", 2, 60, 300)),
        (
            "pbspro",
            [
                queue("serial", is_default=True, max_nodes=1),
                queue("large", min_nodes=10),
                queue("small", min_walltime="00:10:00"),
            ],
            "",
            ("small", 2, 600, 600),
        ),
        ("slurm", [queue("a", max_nodes=1, max_walltime="00:02:00")], "a", ("a", 1, 60, 120)),
    ],
)
def test_the_jobs_are_the_smallest_that_a_queue_takes(scheduler, queues, named, expected):
    cluster = {"name": "hpc", "scheduler": scheduler, "queues": queues}
    chosen = Settings.choose(cluster, named, "", "", None)
    assert (chosen.queue, chosen.nodes, chosen.short, chosen.usual) == expected
