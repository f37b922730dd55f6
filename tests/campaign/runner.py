"""Keep the cluster busy, inject faults until there have been enough, then check the runs."""

import random
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

from django.db import connection
from django.db.models import Count

from experiments.models import Experiment
from tests.campaign import checks, portal_logs, report
from tests.campaign.database import retry_query, wait_up_to
from tests.campaign.faults import FAULTS
from tests.campaign.workload import Workload

AT_ONCE = 8
MAX_MISSES = 12  # of one kind in a row
FINISH_SECONDS = 600  # seconds for everything to finish once the faults have stopped


def run_campaign(testbed):
    options = testbed.options
    possible = [name for name in FAULTS if name not in testbed.scheduler.impossible_faults]
    if unknown := set(options.only or ()) - set(possible):
        return f"There is no fault {', '.join(unknown)}. Choose from {', '.join(possible)}."
    workload = testbed.workload = Workload(testbed)
    testbed.say("The cluster and the portal are up.")
    seen, violations = _inject_faults(testbed, options.only or possible)
    while not (workload.is_complete or violations):
        workload.top_up()
        time.sleep(0.5)
    workload.finish()
    testbed.say("The faults have stopped.")
    unfinished = Experiment.objects.filter(finished_at=None)
    wait_up_to(
        FINISH_SECONDS, lambda: not (unfinished.exists() or checks.open_jobs().exists()), pause=0.5
    )
    violations += [*_left_behind(testbed), *checks.violations(testbed.truth, workload.get)]
    violations += portal_logs.violations(testbed.processes, testbed.faults)
    print(report.describe(testbed, seen, violations))
    if options.tally:
        print(report.tally(options.tally, testbed, seen, violations))
    return 1 if violations else 0


def _inject_faults(testbed, kinds):
    """A fault that was not seen to happen is tried again later."""
    options = testbed.options
    rng, pending = random.Random(options.seed), []
    while len(pending) < max(options.faults, 1):
        pending += rng.sample(kinds, len(kinds))
    del pending[max(options.faults, len(kinds)) :]
    total, seen, misses, active = len(pending), Counter(), Counter(), {}
    with ThreadPoolExecutor(AT_ONCE) as pool:
        while pending or active:
            for name in [name for name, future in active.items() if future.done()]:
                happened = bool(active.pop(name).result())
                seen[name] += happened
                misses[name] = 0 if happened else misses[name] + 1
                testbed.say(f"{name}: {f'{seen.total()} of {total}' if happened else 'missed'}")
                if misses[name] == MAX_MISSES:
                    return seen, [f"{name} found nothing to hit, {MAX_MISSES} times in a row."]
                if not happened:
                    pending.insert(AT_ONCE, name)
            busy = {FAULTS[name][1] for name in active}
            # Quick faults may get one round ahead of slow ones and no more, so that they overlap.
            name = next(
                (name for name in pending[: len(kinds)] if FAULTS[name][1] not in busy), None
            )
            # The faults keep pace with the runs, so that the last runs meet some too.
            is_due = (seen.total() - len(kinds)) / total <= testbed.workload.runs / max(
                options.runs, 1
            )
            has_begun = any(testbed.truth.directory.glob("*-*[0-9]"))
            if name and len(active) < AT_ONCE and is_due and has_begun:
                pending.remove(name)
                active[name] = pool.submit(_inject, name, testbed, random.Random(rng.random()))
            testbed.workload.top_up()
            time.sleep(0.5)
    return seen, []


def _inject(name, testbed, rng):
    began = time.time()
    try:
        return FAULTS[name][0](testbed, rng)
    finally:
        testbed.faults.append((name, began, time.time()))
        connection.close()


def _left_behind(testbed):
    cluster = testbed.cluster

    def listed():
        return dict(testbed.scheduler.jobs()).keys()

    def remains():
        jobs = [f"Job {name} is left." for name in listed() - testbed.foreign_jobs]
        nodes = [n for n in cluster.nodes if cluster.machines[n].processes_of(cluster.user)]
        return jobs + [f"Processes are left on {node}." for node in nodes]

    wait_up_to(60, lambda: not remains(), pause=0.5)
    yield from remains()
    for name in testbed.foreign_jobs - listed():
        yield f"Job {name} was not the portal's, and is gone."
    stored = retry_query(
        lambda: dict(Experiment.objects.values_list("name").annotate(Count("runs")))
    )
    for name, runs in testbed.workload.planned.items():
        if name not in stored or runs not in (None, stored[name]):
            yield f"{name} was accepted with {runs} runs, and has {stored.get(name)}."
