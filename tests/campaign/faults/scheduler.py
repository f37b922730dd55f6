"""Faults of Slurm and its nodes, and what admins do to jobs."""

import os
import signal
import time
from contextlib import suppress

from experiments.models import Job
from experiments.models.states import JobPhase
from tests.campaign.faults.victims import running
from tests.campaign.stage import JOB_IDS
from tests.campaign.watching import ask, within


def restart(stage, chance):
    stage.slurm.stop()
    time.sleep(chance.uniform(2, 8))
    stage.slurm.start()
    return True


def _end_a_job(stage, chance, command, wanted=bool):
    """Run `command` on the $id of a running job. Returns the run in it, the token and the id."""
    with running(stage, chance, wanted) as victim:
        if not victim:
            return None
        run, execution, _ = victim
        name = f"qb-{execution.token}"
        if not (job_id := stage.squeue("--states=R", f"--name={name}").get(name)):
            return None
        stage.truth.ended[execution.token] += 1
        if stage.cluster.admin(f"id={job_id}; {command}", check=False).returncode:
            return None
        within(20, lambda: not stage.squeue("--states=R,CG", f"--name={name}"), pause=0.5)
        return run, execution.token, job_id


def delete_job(stage, chance):
    return _end_a_job(stage, chance, f"scancel {chance.choice(['', '--signal=KILL --full'])} $id")


def requeue_job(stage, chance):
    return _end_a_job(stage, chance, "scontrol update job=$id Requeue=1 && scontrol requeue $id")


def fail_node(stage, chance):
    with running(stage, chance, wanted=lambda run: run.experiment.spec.retries) as victim:
        if not victim:
            return False
        node = victim[1].metrics.name.split("@")[1]
        update = f"scontrol update NodeName={node} Reason=campaign State="
        stage.cluster.admin(f"{update}DRAIN")
        _signal_jobs(stage, node, signal.SIGSTOP)
        names = stage.squeue(f"--nodelist={node}")
        stage.truth.ended.update(name.removeprefix("qb-") for name in names)
        stage.cluster.admin(f"{update}DOWN")
        while _signal_jobs(stage, node, signal.SIGKILL):
            time.sleep(0.1)
        seen = stage.squeue("--states=NF,CG").keys() & names
        stage.cluster.admin(f"{update}RESUME")
    return seen


def _signal_jobs(stage, node, number):
    pids = stage.cluster.machines[node].processes_of(stage.cluster.user)
    for pid in pids:
        with suppress(ProcessLookupError):
            os.kill(pid, number)
    return pids


def recycle_id(stage, chance):
    """While polls fail, a job is deleted and forgotten, and the user's own job gets its id."""
    blind = stage.traps / "blind"
    try:
        if not (victim := _end_a_job(stage, chance, f"touch {blind}; scancel $id", _is_alone)):
            return False
        run, token, job_id = victim
        within(60, lambda: not stage.squeue("--states=all", f"--name=qb-{token}"), pause=1)
        if not _take_id(stage, int(job_id), f"stranger-{token}"):
            return False
        followed = Job.objects.filter(token=token, phase=JobPhase.ACCEPTED, left_at=None)
        if chance.random() < 0.5:
            stage.workload.cancel(run)
        return ask(followed.exists)
    finally:
        blind.unlink(missing_ok=True)


def _is_alone(run):
    return not run.experiment.spec.pack


def _take_id(stage, wanted, name):
    """A trial submission uses up an id, so make those until the wanted one is next."""
    listed = stage.cluster.admin("squeue -h --states=all -o %A").stdout.split()
    earlier = ((wanted - back - 1) % JOB_IDS + 1 for back in range(1, JOB_IDS))
    before = next(one for one in earlier if str(one) not in listed)
    sbatch = f"/usr/bin/sbatch --job-name={name} --wrap=true"
    got = stage.as_user(
        f"""for _ in {{1..{JOB_IDS}}}; do
              [[ $({sbatch} --test-only 2>&1) != *"Job {before} "* ]] || break
            done
            {sbatch} --parsable --hold"""
    )
    if got.stdout.strip() == str(wanted) and stage.squeue(f"--name={name}") == {name: str(wanted)}:
        stage.strangers.add(name)
        return True
    stage.cluster.admin(f"scancel --name={name}")
    return False
