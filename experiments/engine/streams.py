"""Turn the files found in an attempt's directory into streams to follow."""

from collections.abc import Mapping

from experiments import layout
from experiments.metrics import sources
from experiments.models import Attempt, Stream

MAX_RANKS = 1024  # whose logs and metrics are gathered
MAX_EVENT_FILES = 2048
MAX_PATH = 1000


def discover(attempt: Attempt, sizes: Mapping[str, int], *, final: bool = False) -> list[Stream]:
    """Returns the streams that are new. With `final`, `sizes` are those of the exit record."""
    known = {stream.path: stream for stream in attempt.streams.defer("reader_state", "tail")}
    everyone = list(known.values())
    event_files = sum(stream.kind == Stream.Kind.EVENTS for stream in everyone)
    new = []
    # Ranks' own files come first, since event files are matched against them.
    for path in sorted(sizes.keys() - known, key=lambda path: ("tfevents" in path, path)):
        stream = _stream(attempt, path)
        if stream is None:
            continue
        if stream.kind == Stream.Kind.EVENTS:
            event_files += 1
            if event_files > MAX_EVENT_FILES:
                attempt.run.warn([f"Only {MAX_EVENT_FILES} event files of a run are read."])
                break
            sources.attribute(stream, everyone, attempt.job.experiment.site["run"])
        elif (stream.rank or 0) >= MAX_RANKS:
            attempt.run.warn([f"Only the first {MAX_RANKS} ranks' logs and metrics are gathered."])
            continue
        stream.final_size = sizes[path] if final else None
        everyone.append(stream)
        new.append(stream)
    if final:
        ended = [stream for path, stream in known.items() if path in sizes]
        for stream in ended:
            stream.final_size, stream.is_done = sizes[stream.path], False
        Stream.objects.bulk_update(ended, ["final_size", "is_done"], batch_size=500)
    return Stream.objects.bulk_create(new, batch_size=500)


def _stream(attempt: Attempt, path: str) -> Stream | None:
    stream = Stream(job=attempt.job, attempt=attempt, path=path)
    if len(path) > MAX_PATH or "\ufffd" in path or {"", ".."} & set(path.split("/")):
        return None
    if path == layout.LAUNCH_LOG:
        stream.kind = Stream.Kind.LAUNCH_LOG
    elif path == layout.TIMELINE_SUMMARY:
        stream.kind = Stream.Kind.TIMELINE
    elif file := layout.rank_file(path):
        stream.kind = Stream.Kind.LOG if file.is_log else Stream.Kind.LINES
        stream.rank, stream.host, stream.pid = file.rank, file.host, file.pid
        stream.origin = sources.of_rank(file.rank)
    elif "tfevents" in path.rpartition("/")[2] and not path.endswith(".profile-empty"):
        stream.kind = Stream.Kind.EVENTS
        stream.host, stream.pid = layout.event_writer(path)
    else:
        return None
    return stream
