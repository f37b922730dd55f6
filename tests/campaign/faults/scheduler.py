"""Faults of the scheduler and its nodes, and what admins do to jobs."""

import os
import signal
import time
from contextlib import suppress

from experiments.models import Job
from experiments.models.states import JobPhase
from tests.campaign.database import retry_query, wait_up_to
from tests.campaign.faults.targets import is_submitted, running
from tests.campaign.schedulers import JOB_IDS


def restart(testbed, rng):
    with testbed.scheduler_is_up:
        testbed.scheduler.stop()
        time.sleep(rng.uniform(2, 8))
        testbed.scheduler.start()
    return True


def _end_a_job(testbed, rng, command, wanted=bool):
    """Run `command` on the $id of a running job. Returns the run in it, its name and its id."""
    with running(testbed, rng, wanted) as target:
        if not target:
            return None
        run, execution, _ = target

        def has_ended(*job):
            has_restarted = testbed.truth.executions(execution.key)[-1].began > execution.began
            return has_restarted or job not in testbed.scheduler.jobs(running=True)

        name = f"qb-{execution.token}" if is_submitted(run) else execution.token
        if not (job_id := dict(testbed.scheduler.jobs(running=True)).get(name)):
            return None
        testbed.truth.ended[execution.token] += 1
        if testbed.cluster.admin(f"id={job_id}; {command}", check=False).returncode:
            return None
        wait_up_to(20, lambda: has_ended(name, job_id), pause=0.5)
        return run, name, job_id


def delete_job(testbed, rng):
    return _end_a_job(testbed, rng, rng.choice(testbed.scheduler.delete))


def requeue_job(testbed, rng):
    return _end_a_job(testbed, rng, testbed.scheduler.requeue, is_submitted)


def fail_node(testbed, rng):
    scheduler = testbed.scheduler
    with running(testbed, rng, wanted=lambda run: run.experiment.spec.retries) as target:
        if not target:
            return False
        node = target[1].metrics.name.split("@")[1]
        scheduler.drain(node)
        _signal_jobs(testbed, node, signal.SIGSTOP)
        names = dict(scheduler.jobs(node=node)).keys()
        testbed.truth.ended.update(name.removeprefix("qb-") for name in names)
        scheduler.take_down(node)
        while _signal_jobs(testbed, node, signal.SIGKILL):
            time.sleep(0.1)
        return scheduler.bring_back(node, names)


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
        if not (
            target := _end_a_job(testbed, rng, f"touch {blind}; scancel $id", _has_its_own_job)
        ):
            return False
        run, name, job_id = target
        squeue = testbed.scheduler.squeue
        wait_up_to(60, lambda: not squeue("--states=all", f"--name={name}"), pause=1)
        if not _take_id(testbed, int(job_id), f"stranger-{name}"):
            return False
        followed = Job.objects.filter(attempts__run=run, phase=JobPhase.ACCEPTED, left_at=None)
        if rng.random() < 0.5:
            testbed.workload.cancel(run)
        return retry_query(followed.exists)
    finally:
        blind.unlink(missing_ok=True)


def _has_its_own_job(run):
    return not (run.experiment.spec.pack or "task" in run.params)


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
    if got.stdout.strip() == str(wanted) and (name, str(wanted)) in testbed.scheduler.jobs():
        testbed.foreign_jobs.add(name)
        return True
    testbed.cluster.admin(f"scancel --name={name}")
    return False
