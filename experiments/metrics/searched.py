"""Where qboard looked for a run's curves, to explain a run that has none."""

from typing import NamedTuple

from experiments.jobscript import layout
from experiments.models import Run
from experiments.readers.kinds import KINDS

MAX_FILES_NAMED = 20


class Searched(NamedTuple):
    folders: list[str]
    kinds: list[str]  # of file, by title
    not_metrics: list[str]  # files that were opened, and hold something else


def where_looked(run: Run) -> Searched:
    """For the latest attempt that has started."""
    metrics = run.experiment.spec.metrics
    reads_logs = metrics.logs or metrics.patterns
    titles = [kind.title for kind in KINDS.values() if reads_logs or kind.name != "log"]
    attempt = run.attempts.exclude(started_at=None).last()
    if attempt is None:
        return Searched([], titles, [])
    named = list(attempt.folders.values_list("path", flat=True))
    if attempt.job.has_journal:
        named.insert(0, layout.checkpoint_directory(attempt.directory))
    else:
        titles.remove(KINDS["lines"].title)
    folders = dict.fromkeys(filter(None, [attempt.directory, *named]))
    rejected = attempt.streams.filter(reader_state__has_key="rejected")
    paths = rejected.values_list("path", flat=True)[:MAX_FILES_NAMED]
    return Searched(list(folders), titles, list(paths))
