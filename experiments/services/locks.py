"""Row locks for services. Each is an update, since `select_for_update` does nothing on SQLite."""

from collections.abc import Iterator
from contextlib import contextmanager

from django.db import transaction
from django.db.models import F
from django.http import Http404

from clusters.models import Lease
from experiments.models import Experiment, Project


@contextmanager
def experiment(row: Experiment) -> Iterator[None]:
    """Reread it under its account's lock, which the sync cycle uses too. This wakes no cycle."""
    with transaction.atomic():
        Lease.objects.filter(account_id=row.account_id).update(needs_control=True)
        try:
            row.refresh_from_db()
        except Experiment.DoesNotExist:
            raise Http404("The experiment has just been deleted.") from None
        yield


@contextmanager
def project(row: Project) -> Iterator[None]:
    with transaction.atomic():
        if not Project.objects.filter(pk=row.pk).update(description=F("description")):
            raise Http404("The project has just been deleted.")
        row.refresh_from_db()
        yield
