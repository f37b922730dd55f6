"""Read stored logs again, after an editor has added or removed a picked number.

As a step of the cycle, it never runs at the same time as the reading of new output.
"""

import time
from collections.abc import Collection

from clusters.connections.workers import wake
from experiments.engine.ingest import curves, parsing, storing
from experiments.engine.lease import Cycle
from experiments.files import filestore
from experiments.models import Experiment, PendingReread, Run, Series, Stream, changed_columns
from experiments.objective import recording
from experiments.readers.points import Key, Points, Reading, joined
from experiments.services import objective_changes

SECONDS = 2  # of one cycle, after which it begins no other run
MOST_RUNS = 200
FAILED = "Its stored logs could not be read again. The portal's log has the details for an admin."


def reread(cycle: Cycle) -> None:
    pending = PendingReread.objects.filter(run__experiment__account=cycle.account)
    if not (runs := list(pending.order_by("run").values_list("run", flat=True)[:MOST_RUNS])):
        return
    deadline = time.monotonic() + SECONDS
    for pk in dict.fromkeys(runs):
        # The requests are read first, so that the patterns are at least as new as they are.
        tags = dict(pending.filter(run=pk).values_list("pk", "tag"))
        for run in Run.objects.filter(pk=pk).select_related("experiment"):
            with cycle.isolate_errors(run) as work:
                _reread_run(cycle, run, set(tags.values()))
            with cycle.write():
                if work.failed:
                    run.warn([FAILED])
                pending.filter(pk__in=tags).delete()
                if not pending.filter(run__experiment=run.experiment_id).exists():
                    _rank_again(Experiment.objects.get(pk=run.experiment_id))
        if time.monotonic() > deadline:
            break
    if pending.exists():
        with cycle.write():
            wake(cycle.account.pk)  # the account may have nothing else to do


def _reread_run(cycle: Cycle, run: Run, tags: Collection[str]) -> None:
    by_attempt = []
    for attempt in run.attempts.select_related("job"):
        attempt.job.experiment = run.experiment
        logs = list(attempt.streams.filter(kind=Stream.Kind.LOG, stored__gt=0))
        for log in logs:
            log.job = attempt.job
        by_attempt.append({attempt: [(log, _read(log, tags)) for log in logs]})
    with cycle.write():
        run.series.filter(kind=Series.Kind.PRINTED, tag__in=tags).delete()
        for batch in by_attempt:
            curves.save(batch)
            changed_columns.save(log for its in batch.values() for log, _ in its)
    cycle.with_new_points.add(run.experiment_id)


def _read(log: Stream, tags: Collection[str]) -> Reading:
    """The points of these tags. A live log gets the reader state from which new output goes on."""
    state, left, done = parsing.first_state(log), b"", 0
    parts: dict[Key, list[Points]] = {}
    counted: set[Key] = set()
    began, ended = log.found_at.timestamp(), (log.grew_at or log.found_at).timestamp()
    # The store may end with part of a character, which the live reader fetches again.
    size = log.stored - max(log.seen - log.held - log.offset, 0)
    for part in filestore.log_parts(log):
        if not isinstance(part, bytes):
            done, left = part.end, b"\n"
            continue
        data = left + part[: max(size - done, 0)]
        done += len(part)
        now = began + (ended - began) * done / log.stored  # the store keeps no times
        reading = parsing.read(log, data, state, now=now, final=log.is_done and done >= log.stored)
        state, left = reading.state, data[reading.consumed :]
        counted |= reading.counted
        for key, points in reading.points.items():
            if key.tag in tags:
                parts.setdefault(key, []).append(points)
    if not log.is_done:
        storing.set_state(log, state, has_credential=False, final=False)
    found = {key: joined(its) for key, its in parts.items()}
    return Reading(0, state, found, counted=frozenset(counted))


def _rank_again(experiment: Experiment) -> None:
    if experiment.objective_status != Experiment.ObjectiveStatus.FIXED:
        recording.rank_again(experiment)
        objective_changes.revise_state(experiment)
