"""Keep the cluster busy, deal out faults until there have been enough, and then judge."""

import random
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

from django.db import connection
from django.db.models import Count

from experiments.models import Experiment
from tests.campaign import report, verdict
from tests.campaign.faults import FAULTS
from tests.campaign.watching import ask, within
from tests.campaign.workload import Workload

AT_ONCE = 8
MOST_MISSES = 12  # of one kind in a row
CALM = 600  # seconds for everything to finish once the faults have stopped


def direct(stage):
    options = stage.options
    if unknown := set(options.only or ()) - FAULTS.keys():
        return f"There is no fault {', '.join(unknown)}. Choose from {', '.join(FAULTS)}."
    stage.workload = Workload(stage)
    stage.say("The stage is set.")
    seen, complaints = _deal(stage, list(options.only or FAULTS))
    while (behind := options.runs - stage.workload.runs) > 0 and not complaints:
        stage.workload.top_up(max(behind, 6))
        time.sleep(1)
    stage.say("The faults have stopped.")
    unfinished = Experiment.objects.filter(finished_at=None)
    within(CALM, lambda: not (unfinished.exists() or verdict.open_jobs().exists()), pause=0.5)
    complaints += [*_left_behind(stage), *verdict.complaints(stage.truth)]
    print(report.describe(stage, seen, complaints))
    return 1 if complaints else 0


def _deal(stage, kinds):
    """A fault that was not seen to happen goes back into the deck."""
    options = stage.options
    chance, deck = random.Random(options.seed), []
    while len(deck) < max(options.faults, 1):
        deck += chance.sample(kinds, len(kinds))
    del deck[max(options.faults, len(kinds)) :]
    total, seen, misses, active = len(deck), Counter(), Counter(), {}
    with ThreadPoolExecutor(AT_ONCE) as pool:
        while deck or active:
            for name in [name for name, future in active.items() if future.done()]:
                happened = bool(active.pop(name).result())
                seen[name] += happened
                misses[name] = 0 if happened else misses[name] + 1
                stage.say(f"{name}: {f'{seen.total()} of {total}' if happened else 'missed'}")
                if misses[name] == MOST_MISSES:
                    return seen, [f"{name} found nothing to hit, {MOST_MISSES} times in a row."]
                if not happened:
                    deck.insert(AT_ONCE, name)
            busy = {FAULTS[name][1] for name in active}
            # Quick faults may get one round ahead of slow ones and no more, so that all meet.
            name = next((name for name in deck[: len(kinds)] if FAULTS[name][1] not in busy), None)
            if name and len(active) < AT_ONCE and any(stage.truth.directory.glob("*-*")):
                deck.remove(name)
                active[name] = pool.submit(_inject, name, stage, random.Random(chance.random()))
            due = options.runs * min((seen.total() + AT_ONCE) / total * 1.1, 1)
            stage.workload.top_up(int(due) - stage.workload.runs)
            time.sleep(0.5)
    return seen, []


def _inject(name, stage, chance):
    try:
        return FAULTS[name][0](stage, chance)
    finally:
        connection.close()


def _left_behind(stage):
    cluster = stage.cluster

    def remains():
        jobs = [f"Job {name} is left." for name in stage.squeue().keys() - stage.strangers]
        nodes = [n for n in cluster.nodes if cluster.machines[n].processes_of(cluster.user)]
        return jobs + [f"Processes are left on {node}." for node in nodes]

    within(60, lambda: not remains(), pause=0.5)
    yield from remains()
    for name in stage.strangers - stage.squeue().keys():
        yield f"Job {name} was not the portal's, and is gone."
    stored = ask(lambda: dict(Experiment.objects.values_list("name").annotate(Count("runs"))))
    for name, runs in stage.workload.planned.items():
        if stored.get(name) != runs:
            yield f"{name} was accepted with {runs} runs, and has {stored.get(name)}."
