"""A campaign's result as text."""

import re
import time
from collections import Counter

from experiments.models import Attempt, Event, Job, Run, Series
from tests.campaign.ledgers import key_of

MAX_HISTORIES = 10
_RAISED = re.compile(r"^([\w.]+(?:Error|Exception|Lost))\b", re.MULTILINE)


def describe(testbed, seen, violations):
    runs, truth = list(Run.objects.all()), testbed.truth
    outcomes = Counter(f"{run.state} {run.reason}".strip() for run in runs)
    again = Counter(Attempt.objects.filter(outcome__gt="").values_list("outcome", flat=True))
    totals = {
        "runs": len(runs),
        "of them packed": Run.objects.filter(experiment__site__packed=True).count(),
        "jobs": Job.objects.count(),
        "executions": sum(len(truth.executions(key_of(run))) for run in runs),
        "points": sum(Series.objects.filter(kind="lines").values_list("count", flat=True)),
        "runs excused, as their files were away too long or while they were killed": len(
            truth.damaged
        ),
        "faults": seen.total(),
        "exits of a portal process by itself": sum(p.restarts for p in testbed.processes.values()),
        "seconds": round(time.monotonic() - testbed.began),
    }
    logs = "".join(one.log.read_text(errors="replace") for one in testbed.processes.values())
    tables = {
        f"Seed {testbed.options.seed}": totals,
        "Faults seen to happen": dict(sorted(seen.items())),
        "Final states": dict(outcomes.most_common()),
        "Further attempts": {why: again[why] for why in ("requeued", "retry", "cut_off")},
        "Errors in the portal's logs": dict(Counter(_RAISED.findall(logs)).most_common()),
    }
    parts = [
        "\n".join([title, *(f"{number:8}  {name}" for name, number in rows.items())])
        for title, rows in tables.items()
    ]
    violating = [run for run in runs if any(f"Run {key_of(run)} " in text for text in violations)]
    parts += [_history(run, truth) for run in violating[:MAX_HISTORIES]]
    return "\n\n".join(["", *parts, "\n".join([f"{len(violations)} violations", *violations])])


def _history(run, truth):
    jobs = Job.objects.filter(attempts__run=run)
    events = Event.objects.filter(run=run) | Event.objects.filter(job__in=jobs)
    lines = [f"{one.at:%T} {one.kind} {one.message}" for one in events.order_by("pk")]
    lines += [f"{job.directory}, ended {truth.ended[job.token]} times" for job in jobs]
    lines += map(str, [*truth.executions(key_of(run)), *run.warnings])
    return "\n  ".join([f"Run {key_of(run)}", *lines])
