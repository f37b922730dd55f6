"""Reading a whole file or folder on this machine, with the readers that the portal uses."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import replace
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

from experiments.readers import kinds
from experiments.readers.kinds import KINDS, FileKind, Origin, ReadOptions, Writing
from experiments.readers.points import Reading

BLOCK = 2**20


class LocalFile(NamedTuple):
    path: Path
    kind: FileKind
    origin: Origin


def files_in(folder: Path) -> list[LocalFile]:
    """Those that hold curves, by their names. Of several snapshots of one history, the longest."""
    found: dict[object, LocalFile] = {}
    for parent, folders, names in os.walk(folder):
        folders[:] = sorted(
            name
            for name in folders
            if not any(fnmatchcase(name, skipped) for skipped in kinds.SKIPPED_FOLDERS)
        )
        for path in (Path(parent, name).absolute() for name in sorted(names)):
            if not path.is_file() or not (kind := kinds.kind_of(str(path))):
                continue
            inside = path.relative_to(folder.absolute())
            origin = kind.origin(str(inside)) or kind.origin(str(path)) or Origin(str(inside))
            key = origin if kind.writing is Writing.SNAPSHOT else path
            if key not in found or path.stat().st_size >= found[key].path.stat().st_size:
                found[key] = LocalFile(path, kind, origin)
    return list(found.values())


def kind_of_file(path: Path) -> FileKind:
    """log.txt and training.log may be a table or printed output, so both readers try them."""
    if fnmatchcase(path.name, "[0-9]*@*@*.jsonl"):  # as rank.sh names $QBOARD_METRICS
        return KINDS["lines"]
    kind = kinds.kind_of(str(path.absolute())) or KINDS["log"]
    if kind is not KINDS["table"] or path.suffix not in (".txt", ".log") or not path.is_file():
        return kind
    with path.open("rb") as file:
        start = file.read(BLOCK)
    options = ReadOptions(str(path), now=0.0, final=True)
    counts = [
        sum(map(len, each.read(start, {}, options).points.values()))
        for each in (kind, KINDS["log"])
    ]
    return kind if counts[0] >= max(counts[1], 1) else KINDS["log"]


def read_stream(
    file: BinaryIO,
    kind: FileKind,
    path: str = "",
    patterns: Sequence[str] = (),
    state: dict[str, Any] | None = None,
) -> Iterator[Reading]:
    options = ReadOptions(path, now=0.0, final=False, patterns=tuple(patterns))
    left, state = b"", state or {}
    while not options.final and not kinds.is_rejected(state):
        block = file.read(max(BLOCK, len(left)))
        options = replace(options, final=not block)
        reading = kind.read(data := left + block, state, options)
        state, left = reading.state, data[reading.consumed :]
        yield reading
