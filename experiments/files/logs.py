"""Which logs a run has, and the whole text of one."""

from collections.abc import Iterator

from django.db.models import Count, Q, QuerySet
from django.template.defaultfilters import filesizeformat

from experiments.files import filestore
from experiments.files.segments import Gap
from experiments.models import Run, Stream

MAX_RANKS = 1024  # whose logs and metrics are followed while they run
STDERR = "stderr"  # the origin of an attached job's second log


def of_run(run: Run) -> QuerySet[Stream]:
    # The jobs narrow it by an index, which a database does not use for the alternative alone.
    logs = Stream.objects.filter(job__in=run.attempts.values("job"), kind__in=Stream.LOGS)
    own = Q(attempt__in=run.attempts.all()) | Q(attempt=None)
    # A join would repeat the job's script and every rank's exit code in each rank's row.
    return logs.filter(own).defer("reader_state").prefetch_related("attempt", "job")


def lacks_ranks(run: Run) -> bool:
    """Whether the logs of some ranks above MAX_RANKS have not been gathered, or not yet."""
    expected = run.experiment.site["run"]["nodes"] * run.experiment.site["run"]["ranks_per_node"]
    ranks = Count("streams__rank", filter=Q(streams__kind=Stream.Kind.LOG), distinct=True)
    started = run.attempts.exclude(started_at=None).alias(ranks=ranks)
    return expected > MAX_RANKS and started.filter(ranks__lt=expected).exists()


def whole(stream: Stream) -> Iterator[bytes]:
    ending = cap_note(stream).encode() + bytes(stream.tail) if stream.tail else b""
    for part in filestore.log_parts(stream):
        yield filestore.gap_note(stream, part).encode() if isinstance(part, Gap) else part
    yield ending


def cap_note(stream: Stream) -> str:
    return (
        f"\n\n[qboard keeps the first {filesizeformat(stream.stored)} of this log, above, and its "
        f"last lines, below. All of it is in {stream.remote_path} on the cluster.]\n\n"
    )
