"""A real Slurm as large sites set it up: accounting, two clusters, Lmod, memory and GPUs that
steps must share, and start-up files that work against a script."""

from datetime import timedelta
from pathlib import Path

import pytest

from clusters.connections import scheduler_calls
from clusters.models import Queue
from clusters.schedulers import listings
from experiments.engine.attached import lookup
from experiments.models import Job, NodeUsage
from experiments.queries import evidence, node_hours
from experiments.services import actions
from tests.cast import logs
from tests.experiments.engine.live_runs import curves
from tests.experiments.engine.multi_run import GATE, SIGN, ledger, release, rows, states
from tests.services import program, wait_for
from tests.services.cluster import Cluster
from tests.services.gridengine import GridEngine
from tests.services.lmod import use_lmod
from tests.services.slurm import Slurm

pytestmark = [pytest.mark.service, pytest.mark.slow, pytest.mark.xdist_group("demanding")]

SITE_PROFILE = "declare -xr TMOUT=1\n"
# Bash finds a locale in LOCPATH only once it has started a program with that variable.
EVERY_SHELL = "export LOCPATH=~/locales; /bin/true; export LC_ALL=de_DE CDPATH=.:~; umask 277\n"
USER_PROFILE = """
set -Cu -o pipefail
shopt -s expand_aliases nullglob
alias rm='rm -i' mv='mv -i' cp='cp -i' grep='grep --color=always' cat='cat -n' mkdir='mkdir -pv'
alias greet='echo hello'
cd() { builtin cd "$@" && echo "now in $PWD"; }
read -r -t 5 answer
[ -n "${IN_TCSH-}" ] || { export IN_TCSH=1; exec tcsh -l; }
"""


@pytest.fixture(scope="module")
def site():
    program("tcsh", "tcsh")
    program("locale-gen", "locales")
    with Cluster() as cluster:
        (use_lmod(cluster) / "tmout.sh").write_text(SITE_PROFILE)
        memory = {"SelectTypeParameters": "CR_CPU_Memory", "DefMemPerNode": 1000}
        site = Slurm(cluster, gpus=2, accounting=True, **memory)
        site.add_cluster("other")
        cluster.run("mkdir ~/locales; localedef -i de_DE -f ISO-8859-1 ~/locales/de_DE")
        (cluster.home / ".cshrc").write_text("echo Welcome\nsetenv FROM_CSHRC yes\n")
        (cluster.modulefiles / "lua").mkdir()
        (cluster.modulefiles / "lua/1.lua").write_text('setenv("FROM_LMOD", "yes")\n')
        yield site


@pytest.fixture
def profile(site):
    """profile(text) is the user's ~/.bash_profile during one test."""
    path = site.cluster.home / ".bash_profile"
    yield path.write_text
    path.with_name(".bashrc").unlink(missing_ok=True)
    path.unlink(missing_ok=True)


def outputs(experiment):
    assert set(states(experiment)) == {"succeeded"}, [run.message for run in experiment.runs.all()]
    return [log for run in experiment.runs.all() for log in logs(run)]


@pytest.mark.parametrize("scheduler", ["slurm", "gridengine"])
def test_start_up_files_change_no_result(site, profile, connect, submit, drive, scheduler):
    connect(site if scheduler == "slurm" else GridEngine(site.cluster))
    profile(f"{EVERY_SHELL}{USER_PROFILE}")
    (site.cluster.home / ".bashrc").write_text(f"{SITE_PROFILE}{EVERY_SHELL}")
    command = "printf 'step,loss\\n1,0.5\\n' >metrics.csv; sleep 2; "
    command += "echo $FROM_CSHRC $FROM_LMOD $GREETING $(locale decimal_point)"
    keys = {"cluster": scheduler, "modules": ["lua/1"], "setup": "export GREETING=$(greet)"}
    pack = {"nodes": 2, "walltime": "10m", "runs_per_node": 1}
    packed = submit(
        command, {"a": "x"}, plan=rows(*"abc"), pack=pack, resources={"walltime": "1m"}, **keys
    )
    script = submit(script=f"#!/bin/bash -l\n{command}\n", **keys)
    no_module = submit("true", cluster=scheduler, modules=["cuda/99"])
    drive()
    assert outputs(packed) + outputs(script) == ["yes yes hello ,\n"] * 4
    for run in [*packed.runs.all(), script.runs.get()]:
        assert list(curves(run).values()) == [[(1, 0.5)]]
        assert run.time_spent.total_seconds() > 2
        assert NodeUsage.objects.filter(attempt__run=run).exists()
        launch_log = Path(run.attempts.get().directory, ".qboard/launch.log")
        assert launch_log.read_text() == ""
    run = no_module.runs.get()
    assert (run.reason, [it.code for it in evidence.findings(run)]) == (
        "module",
        ["missing_module"],
    )
    job = Job.objects.get(experiment=packed.pk)
    assert Path(job.directory, "scheduler.log").read_text() == ""


@pytest.mark.parametrize(
    ("launcher", "resources", "options"),
    [
        ("plain", {"directives": ["--gpus-per-node=2"]}, {}),
        ("srun", {"gpus_per_node": 1, "memory": "100M"}, {"memory_resource": "mem-per-cpu"}),
        ("mpirun", {"gpus_per_node": 1, "directives": ["--export=NONE"]}, {}),
    ],
)
def test_packed_runs_start_together_each_on_its_own_gpu(
    site, connect, submit, drive, launcher, resources, options
):
    connect(site, options=options)
    experiment = submit(
        f"echo $(hostname) $CUDA_VISIBLE_DEVICES; {SIGN} {GATE}",
        cluster="slurm",
        launcher=launcher,
        plan=rows(*"abcd"),
        pack={"nodes": 2, "walltime": "10m", "runs_per_node": 2},
        resources={"walltime": "1m", **resources},
    )
    drive(lambda: len(ledger(experiment)) == 4 or states(experiment)["failed"])
    release(experiment)
    drive()
    assert sorted(outputs(experiment)) == ["n1 0\n", "n1 1\n", "n2 0\n", "n2 1\n"]


def test_jobs_on_another_cluster_are_followed_and_charged_as_sacct_has_it(
    site, profile, connect, submit, drive, owner
):
    profile('[ -z "${SLURM_JOB_ID-}" ] || sleep 3\nexport SBATCH_CLUSTERS=other\n')
    account = connect(site)
    Queue.objects.create(cluster=account.cluster, name="batch", is_default=True)
    wide = {"nodes": 2, "gpus_per_node": 1, "directives": ["--export=NONE"]}
    by_profile = submit("hostname", cluster="slurm", launcher="mpirun", resources=wide)
    script = "#!/bin/bash\n#SBATCH -M test -p debug\necho $SLURM_CLUSTER_NAME; sleep 600"
    by_script = submit(script=script, cluster="slurm")
    cancelled = submit("echo $SLURM_CLUSTER_NAME; sleep 600", cluster="slurm")
    waiting = [by_script.runs.get(), cancelled.runs.get()]
    drive(lambda: [logs(run) for run in waiting] == [["test\n"], ["other\n"]])
    drive(lambda: all(it.jobs.get().state == "running" for it in (by_script, cancelled)))
    for run in waiting:
        actions.cancel_run(run, owner)
    drive()
    assert outputs(by_profile) == ["n1\n", "n2\n"]

    def charged():
        sacct = "sacct -a -L -X -n -P -s CD,CA -S now-1hour -E now -o JobName,ElapsedRaw,NNodes"
        listed = (line.split("|") for line in site.cluster.admin(sacct).stdout.split())
        seconds = {name: int(elapsed) * int(nodes) for name, elapsed, nodes in listed}
        return all(job.name in seconds for job in Job.objects.all()) and seconds

    seconds = wait_for(charged, "sacct", pause=0.5)
    for job in Job.objects.all():
        # Slurm counts whole seconds, and from before the script starts.
        assert job.node_seconds == pytest.approx(seconds[job.name], abs=2.5 * job.nodes)
        history = job.scheduler.history_command([job.ref])
        answer = scheduler_calls.scheduler_output(account, history)
        [ending] = job.scheduler.parse_history([job.ref], *answer).values()
        assert ending.cause == (None if job.experiment == by_profile else "cancelled")
    own = lookup.own_jobs(account, timedelta(hours=1)).every
    assert {it.name for it in own} == {it.jobs.get().name for it in (by_profile, cancelled)}
    listing = listings.BY_SCHEDULER["slurm"]
    history = listing.history_command(by_profile.created_at - timedelta(minutes=1))
    ended = listing.parse_history(*scheduler_calls.scheduler_output(account, history))
    assert {(it.id, it.nodes, it.started_at, it.ended_at) for it in ended} == {
        (it.id, it.nodes, it.started_at, it.ended_at) for it in own
    }
    _, row = node_hours.table(owner, dict.fromkeys(["cluster", "since", "until"]))
    total = sum(seconds[job.name] for job in Job.objects.all())
    assert float(row[3]) * 3600 == pytest.approx(total, abs=10)

    nowhere = submit("true", cluster="slurm", resources={"directives": ["-M nowhere"]})
    drive()
    run = nowhere.runs.get()
    assert (run.reason, "nowhere" in run.message) == ("refused", True)


def test_a_job_that_a_wrapper_sends_to_another_cluster_is_followed_and_cancelled_there(
    site, profile, connect, submit, drive, owner
):
    profile('sbatch() { command sbatch --clusters=other "$@"; }\n')
    connect(site)
    experiment = submit("echo $SLURM_CLUSTER_NAME; sleep 600", cluster="slurm")
    drive(lambda: experiment.jobs.exclude(state__in=["", "queued"]).exists())
    assert experiment.jobs.get().state == "running"
    drive(lambda: logs(experiment.runs.get()) == ["other\n"])
    actions.cancel(experiment, owner)
    drive()
    assert experiment.jobs.get().signal == "TERM"
