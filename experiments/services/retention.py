"""Remove the logs and points of experiments that finished long ago.

Objectives, parameters, scripts and events stay. The work is done in short transactions, each of
which checks that the experiment is still finished. The next pass continues where one stopped.
"""

import logging
import time
from collections.abc import Callable
from dataclasses import dataclass
from datetime import timedelta

from django.conf import settings
from django.db.models import Exists, F, OuterRef, Q, QuerySet
from django.http import Http404
from django.utils import timezone

from clusters.text import counted
from experiments.files import filestore
from experiments.models import Event, EventKind, Experiment, Job, Run, Series, Stream
from experiments.models.states import UNFINISHED, JobPhase
from experiments.services import locks
from experiments.services.deletion import delete_rows

BATCH = 100  # runs
SECONDS = 600  # for one pass

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Policy:
    what: str
    days: int
    remove: Callable[[list[int]], set[int]]  # takes runs' ids, and gives those that lost something

    @property
    def done_field(self) -> str:
        return f"{self.what}_expired_at"

    @property
    def warning(self) -> str:
        what = "curves" if self.what == "points" else self.what
        return (
            f"Its {what} were removed from the portal, which keeps them for "
            f"{counted(self.days, 'day')} after an experiment has finished. "
            "Objectives, parameters and files on the cluster stay."
        )


def apply() -> None:
    deadline = time.monotonic() + SECONDS
    for policy in (
        Policy("logs", settings.KEEP_LOGS_DAYS, _remove_logs),
        Policy("points", settings.KEEP_POINTS_DAYS, _remove_points),
    ):
        for pk in list(_due(policy).values_list("pk", flat=True)) if policy.days else ():
            try:
                if experiment := Experiment.objects.filter(pk=pk).first():
                    _expire(experiment, policy)
            except Http404:  # somebody has deleted it meanwhile
                pass
            except OSError as error:
                log.warning("The %s of experiment %s remain for now: %s", policy.what, pk, error)
            if time.monotonic() > deadline:
                return


def _due(policy: Policy) -> QuerySet[Experiment]:
    limit = timezone.now() - timedelta(days=policy.days)
    # Imported runs have their own dates, so their days count from the latest import.
    imports = Event.objects.filter(experiment=OuterRef("pk"), kind=EventKind.IMPORTED, at__gt=limit)
    old = Experiment.objects.filter(~Exists(imports), finished_at__lt=limit)
    done = Q(**{f"{policy.done_field}__gte": F("finished_at")})  # false again after a rerun
    open_jobs = Job.objects.filter(experiment=OuterRef("pk")).exclude(phase=JobPhase.CLOSED)
    steps = Experiment.objects.filter(parent=OuterRef("pk"), state__in=UNFINISHED)
    return (
        old.filter(~Exists(open_jobs), ~Exists(steps)).exclude(state__in=UNFINISHED).exclude(done)
    )


def _expire(experiment: Experiment, policy: Policy) -> None:
    still_due = _due(policy).filter(pk=experiment.pk)
    ids = list(experiment.runs.values_list("pk", flat=True))
    is_recorded = False
    for start in range(0, len(ids), BATCH):
        with locks.experiment(experiment):
            if not still_due.exists():
                return
            touched = policy.remove(ids[start : start + BATCH])
            _warn(touched, policy.warning)
            if touched and not is_recorded:
                _record(experiment, policy)
                is_recorded = True
    with locks.experiment(experiment):
        Experiment.objects.filter(pk__in=still_due).update(**{policy.done_field: timezone.now()})


def _remove_logs(ids: list[int]) -> set[int]:
    own = Stream.objects.filter(attempt__run__in=ids, kind__in=Stream.LOGS)
    of_jobs = Stream.objects.filter(job__attempts__run__in=ids, kind=Stream.Kind.JOB_LOG)
    touched = set(own.values_list("attempt__run", flat=True))
    touched |= set(of_jobs.values_list("job__attempts__run", flat=True))
    remove_streams(own)
    remove_streams(of_jobs)
    return touched


def _remove_points(ids: list[int]) -> set[int]:
    """TensorBoard's histograms, images and other records go with them."""
    series = Series.objects.filter(run__in=ids)
    records = Stream.objects.filter(attempt__run__in=ids, kind=Stream.Kind.EVENTS)
    touched = set(series.values_list("run", flat=True))
    touched |= set(records.values_list("attempt__run", flat=True))
    delete_rows(series)
    remove_streams(records)
    return touched


def remove_streams(streams: QuerySet[Stream]) -> None:
    for stream in streams.select_related("job").only("job__token"):
        filestore.remove(stream)
    delete_rows(Stream.objects.filter(pk__in=streams))


def _warn(ids: set[int], warning: str) -> None:
    """First in the list, where the cap on a run's warnings cannot drop it."""
    runs = list(Run.objects.filter(pk__in=ids).only("warnings"))
    for run in runs:
        run.warnings = list(dict.fromkeys([warning, *run.warnings]))
    Run.objects.bulk_update(runs, ["warnings"])


def _record(experiment: Experiment, policy: Policy) -> None:
    experiment.warnings = list(dict.fromkeys([policy.warning, *experiment.warnings]))
    experiment.save(update_fields=["warnings"])
    Event.record(experiment, EventKind(f"{policy.what}_removed"), policy.warning)
