"""What `collect` does, for imported files that are in the file store and not on a cluster."""

from django.utils import timezone

from experiments.engine.ingest import pipeline, read_budget, watchlist
from experiments.engine.ingest.pipeline import Piece
from experiments.engine.lease import Cycle
from experiments.files import uploaded_results
from experiments.models import Job, Stream


def read_uploads(cycle: Cycle) -> None:
    waiting = Stream.objects.filter(job__in=cycle.jobs(), is_done=False)
    if not cycle.cluster.is_uploads:
        waiting = waiting.filter(job__tracking=Job.Tracking.NONE, kind="mlflow_db")
    if not (ids := list(waiting.values_list("pk", flat=True))):
        return
    streams = watchlist.streams(ids)
    paths = {stream: uploaded_results.location(stream.job, stream.path) for stream in streams}
    sizes = {it.pk: path.stat().st_size for it, path in paths.items() if path.exists()}
    pieces = []
    for stream, count in read_budget.plan(streams, sizes):
        stream.tried_at = timezone.now()
        if stream.pk not in sizes:
            stream.seen = 0  # as after a restore: its run must not pass for complete
            pieces.append(Piece(stream, None, final=True))
            continue
        with paths[stream].open("rb") as file:
            file.seek(stream.read_from)
            data = file.read(count)
        more = len(data) == count
        pieces.append(Piece(stream, data, not more, more=more, size=sizes[stream.pk]))
    pipeline.ingest(cycle, pieces)
    if pieces:
        cycle.schedule_next()
