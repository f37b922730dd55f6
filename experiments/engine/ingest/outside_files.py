"""Search folders that qboard did not make, and follow the logs in them."""

import posixpath
import random
import re
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from typing import NamedTuple

from clusters.shell import decode_output, join
from experiments import remote
from experiments.engine.lease import Cycle
from experiments.jobscript.metrics_search import GLOB_VARIABLES
from experiments.metrics import sources
from experiments.models import Attempt, Stream
from experiments.readers import kinds

SEARCH_SECONDS = 10
TIMEOUT = 120
MAX_BROAD_IN_FOLDER = 200  # a folder with more files of such names holds data
MAX_BROAD = 1000

_FILE = re.compile(r"file (\d{1,15}) (\d{1,12}\.\d+|\S*) (\d{1,12}\.\d+) (/.*)", re.ASCII)


class OutsideFile(NamedTuple):
    size: int
    born: float | None  # None where the file system does not say
    changed: float


@dataclass
class ListedFolder:
    """By absolute path."""

    files: dict[str, OutsideFile] = field(default_factory=dict)
    subfolders: dict[str, OutsideFile] = field(default_factory=dict)  # those that hold the files
    is_cut: bool = False  # the search ran out of time


class Found(NamedTuple):
    folders: dict[str, ListedFolder]  # one whose turn did not come in time is left out
    named: dict[str, OutsideFile]


def search(
    cycle: Cycle,
    since: Mapping[str, float],
    *,
    globs: Sequence[str] = (),
    named: Collection[str] = (),
) -> Found:
    """One command. It searches each directory for files that have changed since its time.

    Those are metrics files and the matches of `globs`. Of `named`, it finds the regular files.
    """
    searches = [
        join(["search_folder", str(SEARCH_SECONDS), f"{max(time, 1):.0f}", directory, *globs])
        for directory, time in random.sample(list(since.items()), len(since))
    ]
    script = [remote.source("outside.sh"), GLOB_VARIABLES, join(["describe_regular", *named])]
    script += [f"deadline=$((SECONDS + {SEARCH_SECONDS}))", *searches]
    answer = decode_output(cycle.run("\n".join(script), timeout=TIMEOUT).stdout)
    folders: dict[str, ListedFolder] = {}
    folder = ListedFolder()  # the named files come first
    found = Found(folders, folder.files)
    for line in answer.split("\n"):
        if line.startswith("in "):
            folder = folders[line[3:]] = ListedFolder()
        elif line == "cut":
            folder.is_cut = True
        elif row := _FILE.fullmatch(line):
            born = float(row[2]) if row[2][:1].isdigit() else 0
            rows = folder.subfolders if row[4].endswith("/") else folder.files
            rows[row[4].rstrip("/")] = OutsideFile(int(row[1]), born or None, float(row[3]))
    return found


def metrics_files(paths: Collection[str]) -> list[str]:
    """Those of a kind that gives curves, without the most of a data set's tables."""
    kept, broad = [], Counter[str]()
    for path in sorted(path for path in paths if kinds.kind_of(path)):
        if not any(fnmatchcase(path, glob) for glob in kinds.GLOBS):
            folder = posixpath.dirname(path)
            if broad[folder] >= MAX_BROAD_IN_FOLDER or broad.total() >= MAX_BROAD:
                continue
            broad[folder] += 1
        kept.append(path)
    return kept


def add_log(attempt: Attempt, path: str, *, origin: str = "", **fields: int) -> Stream:
    """Follow a log as rank 0's. A run's further logs each need an `origin` for their curves."""
    return Stream.objects.create(
        job=attempt.job,
        attempt=attempt,
        kind=Stream.Kind.LOG,
        path=path,
        rank=0,
        host=attempt.hosts[0][:255] if attempt.hosts else "",
        origin=origin or sources.of_rank(0),
        **fields,
    )
