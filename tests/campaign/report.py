"""A campaign's result as text."""

import json
import time
from collections import Counter

from experiments.models import Attempt, Event, Job, Run, Series
from tests.campaign import portal_logs
from tests.campaign.audit import AUDITED
from tests.campaign.ledgers import key_of, token_of

MAX_HISTORIES = 10


def describe(testbed, seen, violations):
    runs, truth = list(Run.objects.prefetch_related("experiment")), testbed.truth
    parts = [f"Seed {testbed.options.seed} on {testbed.scheduler.scheduler}"]
    parts += _as_text(_tables(testbed, seen, violations))
    violating = [run for run in runs if any(f"Run {key_of(run)} " in text for text in violations)]
    parts += [_history(run, truth) for run in violating[:MAX_HISTORIES]]
    return "\n\n".join(["", *parts, "\n".join([f"{len(violations)} violations", *violations])])


def tally(path, testbed, seen, violations):
    """Add this campaign to a file of earlier ones, and describe them all together."""
    name = f"{testbed.scheduler.scheduler} {testbed.options.seed}"
    with path.open("a") as file:
        print(json.dumps([name, _tables(testbed, seen, violations)]), file=file)
    parts, sums = [json.loads(line) for line in path.read_text().splitlines()], {}
    for _, tables in parts:
        for title, rows in tables.items():
            sums.setdefault(title, Counter()).update(rows)
    return "\n\n".join(["", f"All parts: {', '.join(name for name, _ in parts)}", *_as_text(sums)])


def _as_text(tables):
    return [
        "\n".join([title, *(f"{number:8}  {name}" for name, number in rows.items())])
        for title, rows in tables.items()
    ]


def _tables(testbed, seen, violations):
    runs, truth = list(Run.objects.prefetch_related("experiment")), testbed.truth
    outcomes = Counter(f"{run.state} {run.reason}".strip() for run in runs)
    again = Counter(Attempt.objects.filter(outcome__gt="").values_list("outcome", flat=True))
    logs = "".join(one.log.read_text(errors="replace") for one in testbed.processes.values())
    totals = {
        "violations": len(violations),
        "faults": seen.total(),
        "runs": len(runs),
        "jobs": Job.objects.exclude(tracking=Job.Tracking.NONE).count(),
        "executions": sum(len(truth.executions(key_of(run))) for run in runs),
        "points": sum(Series.objects.exclude(kind="printed").values_list("count", flat=True)),
        "runs excused from the comparison of output": len(truth.damaged),
        "quiet cycles audited": logs.count(AUDITED),
        "seconds": round(time.monotonic() - testbed.began),
    }
    incidents = Counter(
        f"{it.kind}s, explained by {it.explanation(testbed.faults) or 'no fault'}"
        for it in portal_logs.incidents(testbed.processes)
    )
    return {
        "Totals": totals,
        "Runs": dict(sorted(Counter(kind for run in runs for kind in _kinds(run)).items())),
        "Faults seen to happen": dict(sorted(seen.items())),
        "Final states": dict(outcomes.most_common()),
        "Further attempts": {why: again[why] for why in ("requeued", "retry", "cut_off", "parent")},
        "In the portal's logs": dict(sorted(incidents.items())),
    }


def _kinds(run):
    experiment, spec = run.experiment, run.experiment.spec
    started = run.attempts.exclude(started_at=None)
    is_held = bool(experiment.parent_id) and started.exclude(job__awaits=[]).exists()
    kinds = {
        experiment.origin: not experiment.is_submitted,
        f"{experiment.origin}, and lost": not experiment.is_submitted and run.state == "lost",
        "packed": spec.pack,
        "of a batch script": spec.script,
        "of a batch script's array": "array_index" in run.params,
        "in a group": run.group_number,
        "of a search": spec.search,
        "of a search, to confirm": spec.search and run.params["seed"],
        "of a step": experiment.parent_id,
        "of a step, started by the scheduler": is_held,
        "of a step, started by the portal": experiment.parent_id and started and not is_held,
    }
    return [kind for kind, applies in kinds.items() if applies]


def _history(run, truth):
    jobs = Job.objects.filter(attempts__run=run)
    events = Event.objects.filter(run=run) | Event.objects.filter(job__in=jobs)
    lines = [f"{one.at:%T} {one.kind} {one.message}" for one in events.order_by("pk")]
    lines += [f"{job.directory}, ended {truth.ended[token_of(job)]} times" for job in jobs]
    lines += map(str, [*truth.executions(key_of(run)), *run.warnings])
    return "\n  ".join([f"Run {key_of(run)}", *lines])
