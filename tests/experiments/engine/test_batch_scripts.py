"""A batch script does under qboard what it does under its own scheduler."""

import shlex
from pathlib import Path

import pytest

from clusters.connections.accounts import create_account
from clusters.models import Cluster, Queue
from experiments.metrics import store
from experiments.models import Job
from experiments.queries import evidence
from experiments.services import cloning, submission
from experiments.spec import SpecError
from tests.cast import logs
from tests.experiments.engine.live_runs import EXAMPLES, curves
from tests.services import program, standins, wait_for

TRAIN = """\
import os, sys
names = "SLURM_PROCID", "OMPI_COMM_WORLD_RANK"
rank = max(int(os.environ.get(name, 0)) for name in names)
for step in (1, 2):
    print(f"step {step} loss={rank}.{step}", flush=True)
if rank == 1 and "crash" in sys.argv:
    raise ValueError("shard 1 has no labels")
"""
SBATCH = """\
#!/bin/bash
#SBATCH -J "my job" --output=%x-%2a.txt   # a comment
#SBATCH -N2 --ntasks 2 --cpus-per-task=2

#SBATCH --time=4:30 --mem 300 --gres=gpu:1
#SBATCH --array=2,4%1 --export=ALL,SEED=7 --comment='a # b'
module purge
#SBATCH --partition=debug
nvidia-smi 2>/dev/null
[ "$SLURM_SUBMIT_DIR" -ef . ] && [ -f train.py ] && echo "= at the code"
env | grep -E '^(SEED|CUDA_VIS|SLURM_(JOB_NAME|JOB_PARTITION|N[NT]|CPUS|MEM|TASKS|ARRAY_TASK))' |
  sort | sed 's/^/= /'
echo = $(srun hostname | sort)
echo = $(squeue -hj ${SLURM_ARRAY_JOB_ID}_$SLURM_ARRAY_TASK_ID -o '%l %k %C %m')
srun python3 train.py $([ $SLURM_ARRAY_TASK_ID = 4 ] && echo crash) | tee train.log
echo "= done ${PIPESTATUS[0]}"
"""
QSUB = """\
#!/bin/bash
#$ -N myjob -cwd -V -S /bin/bash   # a comment
#$ -j y -o $JOB_NAME-0$TASK_ID.txt
#$ -t 2-4:2 -tc 1
#$ -pe mpi 2 -v SEED=7
[ "$SGE_O_WORKDIR" -ef . ] && [ -f train.py ] && echo "= at the code"
#$ -l h_rt=0:5:0
env | grep -E '^(SEED|JOB_NAME|NSLOTS|NHOSTS|PE=|QUEUE|SGE_TASK)' | sort | sed 's/^/= /'
echo = $(qstat -j $JOB_ID | grep -o 'h_rt=[0-9]*') $(mpirun printenv SGE_TASK_ID)
mpirun python3 train.py $([ $SGE_TASK_ID = 4 ] && echo crash)
echo "= done $?"
"""


def facts(text):
    return [line for line in text.splitlines() if line.startswith("= ")]


def last_losses(run):
    return {one.rank: one.last for one in store.visible([run.pk])}


@pytest.mark.service
@pytest.mark.slow
@pytest.mark.parametrize(
    ("scheduler", "script", "by_hand", "name"),
    [("slurm", SBATCH, "sbatch", "my job"), ("gridengine", QSUB, "qsub", "myjob")],
    ids=["slurm", "gridengine"],
)
def test_a_script_does_what_it_does_by_hand(
    request, submit, drive, connect, scheduler, script, by_hand, name
):
    program("mpirun", "openmpi-bin")
    site = request.getfixturevalue(scheduler)
    connect(site)
    write = f"printf %s {shlex.quote(script)} >job; printf %s {shlex.quote(TRAIN)} >train.py"
    site.cluster.run(f"mkdir {by_hand} && cd {by_hand} && {write} && {by_hand} job")
    experiment = submit(script=script, files={"train.py": TRAIN}, cluster=scheduler, name=None)
    drive()
    assert experiment.name == name
    fine, crashed = runs = experiment.runs.all()
    for run, index in zip(runs, (2, 4), strict=True):

        def by_hand_output(index=index):
            text = site.cluster.run(f"cat {by_hand}/*-0{index}.txt", check=False).stdout
            return "= done" in text and text

        expected = facts(wait_for(by_hand_output, "the job that was sent by hand"))
        assert len(expected) > 10
        assert facts(logs(run)[0]) == expected
        own_file = Path(run.attempts.get().directory, f"{name}-0{index}.txt")
        assert own_file.read_text() == logs(run)[0]
    assert (fine.state, last_losses(fine), evidence.findings(fine)) == (
        "succeeded",
        {0: 0.2, 1: 1.2},
        [],
    )
    assert (crashed.state, crashed.reason, crashed.exit_code) == ("failed", "exit_code", 1)
    assert "ValueError: shard 1 has no labels" in crashed.message
    assert fine.attempts.get().ended_at <= crashed.attempts.get().started_at
    assert set(Job.objects.values_list("nodes", flat=True)) == {2}


@pytest.mark.service
def test_a_signal_for_the_batch_shell_reaches_only_the_script(submit, drive, connect, slurm):
    connect(slurm)
    script = """#!/bin/bash -l
#SBATCH --signal=B:USR1@10 -o /dev/null --export=NONE
trap 'echo warned' USR1
bash -c 'scancel -b -s USR1 $SLURM_JOB_ID; sleep 2; echo "loss={{lr}} $TOOL"' &
wait; wait
echo '{{own}}' "$2" $4 $(shopt -q login_shell && echo login)
"""
    keys = {"params": {"lr": 0.5}, "script_args": "a 'b  c' {{args}}", "setup": "export TOOL=x"}
    experiment = submit(script=script, cluster="slurm", **keys)
    drive()
    run = experiment.runs.get()
    assert (run.state, logs(run)) == ("succeeded", ["warned\nloss=0.5 x\n{{own}} b  c 0.5 login\n"])


@pytest.mark.service
@pytest.mark.slow
def test_each_horovod_rank_has_its_curve(submit, drive, connect, slurm, horovod):
    connect(slurm)
    script = (
        f"#!/bin/bash\n#SBATCH -N2\nPATH={horovod}/bin:$PATH\nmpirun python train.py --steps 20"
    )
    files = {"train.py": (EXAMPLES / "horovod/train.py").read_text()}
    experiment = submit(script=script, files=files, cluster="slurm", objective={"metric": "loss"})
    drive()
    run = experiment.runs.get()
    shown = curves(run)
    assert {source for source, _ in shown} == {"n1/rank-0/logs", "n2/rank-1/logs"}
    assert run.objective == pytest.approx(shown["n1/rank-0/logs", "mean_loss"][-1][1], rel=1e-6)


@pytest.fixture
def stand_in(account, tmp_path, monkeypatch):
    sites = []

    def start(scheduler):
        sites.append(site := standins.start(scheduler, tmp_path))
        monkeypatch.setenv("PATH", site.env["PATH"])
        Cluster.objects.update(scheduler=scheduler, slots=None)

    yield start
    for site in sites:
        site.close()


@pytest.mark.parametrize(
    ("scheduler", "header", "shown"),
    [
        ("pbspro", "#PBS -N a -l select=1:ncpus=2 -J 3-4", "$PBS_JOBNAME-$PBS_ARRAY_INDEX"),
        ("cobalt", "#COBALT -n 1 -t 10 -O a-3", "$(basename a-*.output .output)"),
        ("direct", "#SBATCH -J a -a 3 -p gpu", "$SLURM_JOB_NAME-$SLURM_ARRAY_TASK_ID"),
    ],
)
def test_other_schedulers(submit, drive, stand_in, scheduler, header, shown):
    if scheduler != "direct":
        stand_in(scheduler)
    script = f"#!/bin/sh\n{header}\ncd ${{PBS_O_WORKDIR:-.}}\npython3 train.py\necho {shown}"
    run = submit(script=script, files={"train.py": TRAIN}).runs.first()
    drive()
    run.refresh_from_db()
    assert (run.state, logs(run)[0].split()[-1], last_losses(run)) == ("succeeded", "a-3", {0: 0.2})


def test_kabres_script_runs_on_torque(submit, drive, stand_in):
    program("mpirun", "openmpi-bin")
    stand_in("torque")
    script = (EXAMPLES / "horovod/kabre.pbs").read_text()
    here = {"OMPI_ALLOW_RUN_AS_ROOT": "1", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1"}
    here["OMPI_MCA_rmaps_base_oversubscribe"] = "1"
    experiment = submit(
        script=script, files={"train.py": TRAIN}, resources={"queue": "default"}, env=here
    )
    drive()
    run = experiment.runs.get()
    assert (run.state, last_losses(run)) == ("succeeded", {0: 0.2, 1: 1.2}), run.message


def test_a_script_in_another_language_fails_by_its_log(submit, drive):
    run = submit(script="#!/usr/bin/env python3\nimport os\nos.system('python3 -c x')").runs.get()
    drive()
    run.refresh_from_db()
    assert (run.state, "NameError" in run.message) == ("failed", True)


def test_the_script_is_not_written_where_the_set_up_goes(submit, drive, tmp_path):
    (own := tmp_path / "own").mkdir()
    keys = {"setup": f"cd {own}", "params": {"lr": 0.5}}
    run = submit(script='#!/bin/bash\necho "loss={{lr}} in ${PWD##*/}"', **keys).runs.get()
    drive()
    assert (logs(run), list(own.iterdir())) == (["loss=0.5 in own\n"], [])


def test_the_experiment_file_replaces_directives_and_limits_hold(account, owner, submit):
    cluster = Cluster.objects.create(name="hpc", scheduler="slurm", transport="local")
    Queue.objects.create(cluster=cluster, name="q", is_default=True, max_nodes=2)
    create_account(owner, cluster, "ada")
    script = "#!/bin/bash\n#SBATCH -N 4 -n 8 -t 10 -C a100 -a 1-2\nsrun python train.py"
    with pytest.raises(SpecError, match="script: Queue q allows 2 nodes, and this asks for 4"):
        submit(script=script, cluster="hpc")
    with pytest.raises(SpecError, match="#PBS lines, for PBS, and this cluster's scheduler is Slu"):
        submit(script="#PBS -l nodes=1\ntrue", cluster="hpc")
    with pytest.raises(SpecError, match="needs srun, and this cluster is one machine"):
        submit(script=script)
    experiment = submit(script=script, cluster="hpc", resources={"nodes": 1, "walltime": "1h"})
    clone = cloning.clone(experiment, owner).document
    preview = submission.preview(owner, clone)
    directives = [line[8:] for line in preview.script.splitlines() if line.startswith("#SBATCH")]
    assert directives[4:] == ["--partition=q", "--time=01:00:00", "-n 8", "-C a100", "--nodes=1"]
    assert (preview.runs, preview.node_hours, "plan" in clone) == (2, 2, False)


def test_a_crash_inside_a_script_that_it_calls_fails_the_run(submit, drive):
    files = {"run.sh": "python3 -c 'raise ValueError(\"no labels\")'\ntrue\n"}
    script = "#!/bin/bash\nbash run.sh\n"
    run = submit(files=files, script=script).runs.get()
    drive()
    run.refresh_from_db()
    assert (run.state, run.reason) == ("failed", "exit_code")
    assert "ValueError: no labels" in run.message
