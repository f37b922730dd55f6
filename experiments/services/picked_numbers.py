"""Curves from a number that a user has picked in a line of a log.

A pick is one of the experiment's `metrics.patterns`, so later runs and clones have it too. The sync
cycle reads the stored logs again (`engine/steps/reread.py`). Callers check the right to edit.
"""

from django.contrib.auth.models import User

from clusters.connections.workers import wake
from experiments import masking
from experiments.errors import ActionError
from experiments.files import filestore
from experiments.models import Event, EventKind, Experiment, PendingReread, Stream
from experiments.readers import printed
from experiments.readers.patterns import PatternMatcher, check_pattern
from experiments.readers.points import Points, joined
from experiments.services import locks
from experiments.spec import SpecError, parse

PREVIEW_BYTES = 4 * 2**20


def picked(experiment: Experiment) -> list[str]:
    return [pattern for pattern in experiment.spec.metrics.patterns if _tags(pattern)]


def pending_runs(experiment: Experiment) -> int:
    """How many runs' logs are still to be read again."""
    pending = PendingReread.objects.filter(run__experiment=experiment)
    return pending.values("run").distinct().count()


def preview(log: Stream, pattern: str) -> Points:
    """The curve in the start of a stored log. Of several ranks in one log, the first's."""
    _check(pattern)
    data = filestore.read(log, 0, PREVIEW_BYTES)
    is_whole = log.is_done and len(data) == log.stored
    reading = printed.read(data, {}, now=0, final=is_whole, patterns=[pattern], formats=False)
    return next(iter(reading.points.values()), joined([]))


def add(experiment: Experiment, user: User, pattern: str) -> None:
    _check(pattern)
    with locks.experiment(experiment):
        patterns = parse(experiment.document).metrics.patterns
        if pattern not in patterns:
            _store(experiment, [*patterns, pattern], pattern)
            _record(experiment, user, f"Added the pattern {pattern}")


def remove(experiment: Experiment, user: User, pattern: str) -> None:
    with locks.experiment(experiment):
        patterns = parse(experiment.document).metrics.patterns
        if pattern not in patterns or not _tags(pattern):
            raise ActionError("The experiment has no such picked number.")
        _store(experiment, [it for it in patterns if it != pattern], pattern)
        _record(experiment, user, f"Removed the pattern {pattern}")


def _check(pattern: str) -> None:
    try:
        check_pattern(pattern)
    except ValueError as error:
        raise ActionError(str(error)) from None
    if not _tags(pattern):
        raise ActionError("The pattern must be a line of the log with {name} for the number.")


def _tags(pattern: str) -> frozenset[str]:
    return PatternMatcher([pattern], (), lambda _kind, _text: None).example_tags() - {"step"}


def _store(experiment: Experiment, patterns: list[str], changed: str) -> None:
    if experiment.has_lost_points or experiment.events.filter(kind="logs_removed").exists():
        raise ActionError("Its logs or curves are past the time that the portal keeps them.")
    metrics = experiment.document.get("metrics", {}) | {"patterns": patterns}
    document = experiment.document | {"metrics": metrics}
    try:
        experiment.spec = parse(document)
    except SpecError as error:
        raise ActionError(str(error)) from None
    experiment.document = document
    experiment.save(update_fields=["document"])
    # A run that is only just starting may be read once more with the earlier patterns.
    runs = experiment.runs.exclude(attempts=None).values_list("pk", flat=True)
    PendingReread.objects.bulk_create(
        (PendingReread(run_id=run, tag=tag) for run in runs for tag in _tags(changed)), 500
    )
    wake(experiment.account_id)


def _record(experiment: Experiment, user: User, message: str) -> None:
    masked = masking.message(message, experiment)
    Event.record(experiment, EventKind.PATTERNS_CHANGED, masked, user=user)
