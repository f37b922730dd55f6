"""Faults of Slurm and its nodes, and what admins do to jobs."""

import os
import signal
import time
from contextlib import suppress

from experiments.models import Job
from experiments.models.states import JobPhase
from tests.campaign.database import retry_query, wait_up_to
from tests.campaign.faults.targets import running
from tests.campaign.testbed import JOB_IDS


def restart(testbed, rng):
    testbed.slurm.stop()
    time.sleep(rng.uniform(2, 8))
    testbed.slurm.start()
    return True


def _end_a_job(testbed, rng, command, wanted=bool):
    """Run `command` on the $id of a running job. Returns the run in it, the token and the id."""
    with running(testbed, rng, wanted) as target:
        if not target:
            return None
        run, execution, _ = target
        name = f"qb-{execution.token}"
        if not (job_id := testbed.squeue("--states=R", f"--name={name}").get(name)):
            return None
        testbed.truth.ended[execution.token] += 1
        if testbed.cluster.admin(f"id={job_id}; {command}", check=False).returncode:
            return None
        wait_up_to(20, lambda: not testbed.squeue("--states=R,CG", f"--name={name}"), pause=0.5)
        return run, execution.token, job_id


def delete_job(testbed, rng):
    return _end_a_job(testbed, rng, f"scancel {rng.choice(['', '--signal=KILL --full'])} $id")


def requeue_job(testbed, rng):
    return _end_a_job(testbed, rng, "scontrol update job=$id Requeue=1 && scontrol requeue $id")


def fail_node(testbed, rng):
    with running(testbed, rng, wanted=lambda run: run.experiment.spec.retries) as target:
        if not target:
            return False
        node = target[1].metrics.name.split("@")[1]
        update = f"scontrol update NodeName={node} Reason=campaign State="
        testbed.cluster.admin(f"{update}DRAIN")
        _signal_jobs(testbed, node, signal.SIGSTOP)
        names = testbed.squeue(f"--nodelist={node}")
        testbed.truth.ended.update(name.removeprefix("qb-") for name in names)
        testbed.cluster.admin(f"{update}DOWN")
        while _signal_jobs(testbed, node, signal.SIGKILL):
            time.sleep(0.1)
        seen = testbed.squeue("--states=NF,CG").keys() & names
        testbed.cluster.admin(f"{update}RESUME")
    return seen


def _signal_jobs(testbed, node, number):
    pids = testbed.cluster.machines[node].processes_of(testbed.cluster.user)
    for pid in pids:
        with suppress(ProcessLookupError):
            os.kill(pid, number)
    return pids


def recycle_id(testbed, rng):
    """While polls fail, a job is deleted and forgotten, and the user's own job gets its id."""
    blind = testbed.traps / "blind"
    try:
        if not (target := _end_a_job(testbed, rng, f"touch {blind}; scancel $id", _is_unpacked)):
            return False
        run, token, job_id = target
        wait_up_to(60, lambda: not testbed.squeue("--states=all", f"--name=qb-{token}"), pause=1)
        if not _take_id(testbed, int(job_id), f"stranger-{token}"):
            return False
        followed = Job.objects.filter(token=token, phase=JobPhase.ACCEPTED, left_at=None)
        if rng.random() < 0.5:
            testbed.workload.cancel(run)
        return retry_query(followed.exists)
    finally:
        blind.unlink(missing_ok=True)


def _is_unpacked(run):
    return not run.experiment.spec.pack


def _take_id(testbed, wanted, name):
    """A trial submission uses up an id, so make those until the wanted one is next."""
    listed = testbed.cluster.admin("squeue -h --states=all -o %A").stdout.split()
    earlier = ((wanted - back - 1) % JOB_IDS + 1 for back in range(1, JOB_IDS))
    before = next(one for one in earlier if str(one) not in listed)
    sbatch = f"/usr/bin/sbatch --job-name={name} --wrap=true"
    got = testbed.as_user(
        f"""for _ in {{1..{JOB_IDS}}}; do
              [[ $({sbatch} --test-only 2>&1) != *"Job {before} "* ]] || break
            done
            {sbatch} --parsable --hold"""
    )
    if got.stdout.strip() == str(wanted) and testbed.squeue(f"--name={name}") == {
        name: str(wanted)
    }:
        testbed.foreign_jobs.add(name)
        return True
    testbed.cluster.admin(f"scancel --name={name}")
    return False
