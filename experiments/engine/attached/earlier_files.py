"""What was in a queued job's directory when it was attached.

That shows whether the job has appended to an older file or written it anew.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime

from clusters.shell import decode_output, join
from experiments import remote
from experiments.engine.attached.attribution import Writer
from experiments.engine.ingest.outside_files import Found
from experiments.engine.lease import Cycle
from experiments.jobscript.metrics_search import GLOB_VARIABLES
from experiments.models import Attempt, EarlierFile

MAX_LOGS = 200

_SUM = re.compile(r"^sum (\d{1,15}) (\d{1,10}) (/.*)$", re.MULTILINE | re.ASCII)


def command(directory: str, log_paths: Sequence[str], at: datetime) -> str:
    call = join(["checksum_folder", f"{at.timestamp():f}", directory, *log_paths[:MAX_LOGS]])
    return "\n".join([remote.source("outside.sh"), GLOB_VARIABLES, call])


def parse(stdout: bytes) -> dict[str, tuple[int, str]]:
    """The size and the checksum, by path."""
    return {path: (int(size), it) for size, it, path in _SUM.findall(decode_output(stdout))}


def unchanged_sizes(
    cycle: Cycle,
    attempts: Iterable[Attempt],
    own: Mapping[int, Writer],
    writers: Sequence[Writer],
    found: Found,
) -> dict[int, dict[str, int]]:
    """By attempt and path, how many of a changed file's first bytes are from before the job."""
    changed = dict(found.named)
    for folder in found.folders.values():
        changed |= folder.files
    started = [it for it in attempts if it.pk in own]
    rows = defaultdict(list)
    for row in EarlierFile.objects.filter(experiment__in={it.job.experiment_id for it in started}):
        if row.path in changed and changed[row.path].changed > row.seen_at.timestamp():
            rows[row.experiment_id].append(row)
    wanted: dict[int, list[EarlierFile]] = {}
    for attempt in (it for it in started if rows[it.job.experiment_id]):
        me, followed = own[attempt.pk], {it.remote_path for it in attempt.streams.only("path")}
        wanted[attempt.pk] = [
            row
            for row in rows[attempt.job.experiment_id]
            if row.path not in followed and _is_state_at_start(row, me, writers)
        ]
    calls = {join(["checksum", str(it.size), it.path]) for its in wanted.values() for it in its}
    script = "\n".join([remote.source("outside.sh"), *sorted(calls)])
    now = parse(cycle.run(script).stdout) if calls else {}
    sizes: dict[int, dict[str, int]] = defaultdict(dict)
    for pk, its in wanted.items():
        sizes[pk] = {it.path: it.size * (now.get(it.path) == (it.size, it.checksum)) for it in its}
    return sizes


def _is_state_at_start(row: EarlierFile, me: Writer, writers: Iterable[Writer]) -> bool:
    """Whether it was seen before the job, and no other job that reaches it ran in between."""
    seen = row.seen_at.timestamp()
    return seen < me.start and not any(
        it.start < me.start and it.end > seen
        for it in writers
        if row.path in it.log_paths or it.directory == me.directory
    )
