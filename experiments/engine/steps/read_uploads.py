"""What `collect` does for a cluster, for uploaded files, which are in the file store."""

import subprocess
import sys
from pathlib import Path

from django.utils import timezone

from experiments import remote
from experiments.engine.ingest import pipeline, read_budget, watchlist
from experiments.engine.ingest.pipeline import Piece
from experiments.engine.lease import Cycle
from experiments.files import uploaded_results
from experiments.models import Stream
from experiments.readers.kinds import KINDS

EXPORT_SECONDS = 20


def read_uploads(cycle: Cycle) -> None:
    waiting = Stream.objects.filter(job__in=cycle.jobs(), is_done=False)
    streams = watchlist.streams(list(waiting.values_list("pk", flat=True)))
    paths = {stream: _readable(cycle, stream) for stream in streams}
    sizes = {it.pk: path.stat().st_size for it, path in paths.items() if path.exists()}
    pieces = []
    for stream, count in read_budget.plan(streams, sizes):
        stream.tried_at = timezone.now()
        if stream.pk not in sizes:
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


def _readable(cycle: Cycle, stream: Stream) -> Path:
    """The file, or for a database its export, which is made once."""
    path, exporter = uploaded_results.location(stream.job, stream.path), KINDS[stream.kind].exporter
    if not exporter:
        return path
    export = path.with_suffix(".export")
    if path.exists():
        program = [sys.executable, "-I", "-c", remote.source(exporter), path]
        try:
            with export.open("wb") as output:
                subprocess.run(
                    program,
                    stdout=output,
                    stderr=subprocess.DEVNULL,
                    timeout=EXPORT_SECONDS,
                    check=True,
                )
        except subprocess.SubprocessError:
            export.unlink()
            with cycle.write():
                assert stream.attempt
                stream.attempt.run.warn([f"{stream.path}: It could not be read as a database."])
        path.unlink()
    return export
