"""A cycle's first command on the files: their sizes, new files, and exports of databases."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from clusters.shell import decode_output, join
from experiments import remote
from experiments.engine.ingest.discovery import FoundFile
from experiments.engine.lease import Cycle
from experiments.jobscript.metrics_search import GLOB_VARIABLES
from experiments.models import Attempt

SEARCH_SECONDS = 10  # for the runs' directories, which may hold whole data sets; again for exports
TIMEOUT = 120
MAX_FOLDER = 600  # characters, which PostgreSQL can index

_TIME = r"(\d{1,12}(?:\.\d{1,12})?)"
_SIZE = re.compile(r"(\d{1,15}) (.+)", re.ASCII)
_FOUND = re.compile(rf"(\d{{1,15}}) (\d{{1,15}}) {_TIME} (.+)", re.ASCII)
_TIMED = re.compile(rf"{_TIME} (.+)", re.ASCII)


class Export(NamedTuple):
    program: str
    since: float  # rows from before this time are an earlier job's
    source: str
    target: str
    is_last: bool  # it is run even if the source seems unchanged, as NFS shows changes late
    kept: str = ""  # a copy of the source that is read instead, if a later attempt has made it


@dataclass
class FileStats:
    sizes: dict[str, int] = field(default_factory=dict)
    times: dict[str, float] = field(default_factory=dict)  # of the last change
    exported: set[str] = field(default_factory=set)  # targets that are up to date
    # The rest are by attempt's directory.
    found: dict[str, dict[str, FoundFile]] = field(default_factory=lambda: defaultdict(dict))
    folders: dict[str, dict[str, float]] = field(default_factory=lambda: defaultdict(dict))
    not_searched: set[str] = field(default_factory=set)  # the time ran out


def take(
    cycle: Cycle,
    paths: Iterable[str],
    *,
    scanned: Iterable[str],
    timed: Iterable[str],
    exports: Sequence[Export],
    with_folders: Iterable[Attempt],
) -> FileStats:
    calls = [
        *map(_export_call, exports),
        *(["print_time", path] for path in timed),
        # Last, so that no attempt that had written a file by then is left out.
        *(["print_folders", attempt.directory] for attempt in with_folders),
    ]
    programs = sorted({it.program for it in exports})
    script = [
        remote.source("search.sh"),
        remote.source("files.sh"),
        GLOB_VARIABLES,
        *(join(["add_exporter", name, remote.source(name)]) for name in programs),
        "\n  ".join(["other_calls() {", *map(join, calls), ":"]) + "\n}",
        f"stat_files {SEARCH_SECONDS}",
    ]
    listing = "".join(f"{path}\n" for path in (*paths, *(f"{it}/" for it in scanned)))
    result = cycle.run("\n".join(script), stdin=[listing.encode()], timeout=TIMEOUT)
    return _parse(decode_output(result.stdout))


def _export_call(export: Export) -> list[str]:
    program, since, source, target, is_last, kept = export
    return ["export_rows", program, f"{since:.3f}", source, target, "y" * is_last, kept]


def _parse(answer: str) -> FileStats:
    stats, directory = FileStats(), ""
    for line in answer.split("\n"):
        word, _, rest = line.partition(" ")
        if word == "in":
            directory = rest
        elif word == "later":
            stats.not_searched.add(rest)
        elif word == "exported":
            stats.exported.add(rest)
        elif word == "found" and (row := _FOUND.fullmatch(rest)):
            path = row[4].removeprefix(f"{directory}/")
            stats.found[directory][path] = FoundFile(int(row[1]), int(row[2]), float(row[3]))
        elif word == "folder" and (row := _TIMED.fullmatch(rest)) and len(rest) < MAX_FOLDER:
            stats.folders[directory][row[2]] = float(row[1])
        elif word == "time" and (row := _TIMED.fullmatch(rest)):
            stats.times[row[2]] = float(row[1])
        elif row := _SIZE.fullmatch(line):
            stats.sizes[row[2]] = int(row[1])
    return stats
