"""Mark experiments as watched, so that their runs' files are read at every file interval."""

from contextlib import suppress
from datetime import timedelta

from django.db import OperationalError, transaction
from django.utils import timezone

from clusters.connections.workers import wake
from experiments.models import Experiment

DURATION = timedelta(minutes=4)


def watch(experiment: Experiment) -> None:
    """Call it wherever live output is shown. It makes no query while the mark is recent."""
    now, until = timezone.now(), experiment.watched_until
    if experiment.finished or (until and now + DURATION / 2 < until <= now + DURATION):
        return
    experiment.watched_until = now + DURATION
    # A page must also open while the database cannot be written.
    with suppress(OperationalError), transaction.atomic():
        if not until or until < now:
            wake(experiment.account_id)
        Experiment.objects.filter(pk=experiment.pk).update(watched_until=experiment.watched_until)
