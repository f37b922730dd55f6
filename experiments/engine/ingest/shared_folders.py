"""The folders that `metrics.paths` names, which several runs may write to.

A file there is an attempt's only if no other run that names the folder can have written it.
"""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import PurePosixPath

from django.db.models import Q
from django.db.models.functions import Coalesce

from experiments.engine.lease import Cycle
from experiments.models import Attempt, MetricsFolder, Series, Stream
from experiments.readers.kinds import KINDS

WARNING = (
    "Another run was writing to a folder of metrics.paths, so the files there that could be "
    "either's are not read. Give each run a folder of its own, such as logs/{{id}}."
)


def unrecorded(cycle: Cycle) -> list[Attempt]:
    """The attempts whose folders are not yet known. Any of them may just have started."""
    experiments = {it.pk: it for it in cycle.experiments() if it.spec.metrics.paths}
    attempts = Attempt.objects.filter(
        Q(is_open=True) | Q(scan_at__isnull=False), job__experiment__in=experiments, folders=None
    )
    found = list(attempts.select_related("run", "job").defer("job__script"))
    for attempt in found:
        attempt.job.experiment = experiments[attempt.job.experiment_id]
    return found


def record(attempts: Iterable[Attempt], folders: Mapping[str, Mapping[str, float]]) -> None:
    MetricsFolder.objects.bulk_create(
        MetricsFolder(attempt=attempt, path=path, since=since)
        for attempt in attempts
        for path, since in folders.get(attempt.directory, {}).items()
    )


def contested(attempt: Attempt, times: Mapping[str, float]) -> set[str]:
    """Of these files, each with the time of its last change, those another run may have written."""
    if not times:
        return set()
    parents = {path: {str(it) for it in PurePosixPath(path).parents} for path in times}
    others = (
        MetricsFolder.objects.filter(
            path__in=set().union(*parents.values()),
            attempt__job__experiment__account__cluster=attempt.job.experiment.account.cluster_id,
        )
        .exclude(attempt__run=attempt.run_id)
        .alias(end=Coalesce("attempt__ended_at", "attempt__cut_off_at", "attempt__end_seen_at"))
        .filter(Q(end=None, attempt__is_open=True) | Q(end__gt=attempt.started_at))
    )
    used = list(others.values_list("path", "since"))
    return {
        path
        for path, time in times.items()
        if any(folder in parents[path] and since <= time for folder, since in used)
    }


def drop_contested(
    cycle: Cycle, streams: Sequence[Stream], times: Mapping[str, float]
) -> list[Stream]:
    """Returns the streams that remain. One that another run has since joined loses its curves.

    What was read of it is only the start of a curve, whose last value must not be the objective.
    """
    shared = [it for it in streams if it.path in times and not KINDS[it.kind].has_one_writer]
    dropped = []
    for attempt in {it.attempt for it in shared if it.attempt}:
        its = [it for it in shared if it.attempt == attempt]
        paths = contested(attempt, {it.path: times[it.path] for it in its})
        for stream in (it for it in its if it.path in paths):
            dropped.append(stream)
            with cycle.write():
                Stream.objects.filter(pk=stream.pk).update(is_done=True, settings={})
                Series.objects.filter(
                    Q(origin=stream.origin) | Q(origin__startswith=f"{stream.origin} ("),
                    run=attempt.run_id,
                    kind=KINDS[stream.kind].series_kind,
                ).delete()
                attempt.run.warn([WARNING])
    return [it for it in streams if it not in dropped]
