"""Whose curve it is: a rank's, a federated node's or an event directory's.

An origin names a source without its host, so that a run that continues elsewhere stays one curve.
"""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from experiments.models import Stream
from experiments.readers.points import Key

MAX_NAME = 200
# What stands below `runs/` when it is not a node: a phase, or PyTorch's default of date and host.
_NOT_A_NODE = re.compile(r"train(ing)?|val(idation)?|test|eval|[A-Z][a-z]{2}\d\d_\d\d-\d\d-\d\d_.*")
_RANK_IN_PATH = re.compile(r"(?<![a-z])(?<!local[-_])rank[-_]?([0-9]{1,7})(?![0-9])", re.IGNORECASE)


@dataclass(frozen=True)
class Source:
    origin: str
    name: str
    node: str | None
    rank: int | None


def of_rank(rank: int) -> str:
    return f"rank-{rank}"


def assign_source(stream: Stream, others: Sequence[Stream], resources: Mapping[str, Any]) -> None:
    """Give a new event file its origin, and its rank where its name shows which one wrote it."""
    directory = stream.path.rpartition("/")[0].removeprefix("runs/")[-MAX_NAME:]
    stream.origin = directory or "events"
    if resources["nodes"] * resources["ranks_per_node"] == 1:
        return
    crowded = resources["ranks_per_node"] > 1
    if log := _log_of_writer(stream, others, crowded=crowded):
        stream.rank, stream.host = log.rank, log.host
        stream.origin = f"{log.origin}/{stream.origin}"
        return
    writer = _writer(stream, crowded=crowded)
    if any(s.origin == stream.origin and _writer(s, crowded=crowded) != writer for s in others):
        stream.origin += f" ({writer})"  # two writers' curves must not be mixed


def _log_of_writer(stream: Stream, others: Sequence[Stream], *, crowded: bool) -> Stream | None:
    logs = [s for s in others if s.kind == Stream.Kind.LOG]
    # A scheduler's name for a node need not be its host name.
    neighbours = [s for s in logs if s.host == stream.host]
    named = _RANK_IN_PATH.search(stream.path)
    for writers in (
        [] if crowded else neighbours,
        [s for s in neighbours or logs if s.pid == stream.pid],
        [s for s in neighbours or logs if named and s.rank == int(named[1])],
    ):
        if len(writers) == 1:
            return writers[0]
    return None


def stream_source(stream: Stream) -> str:
    """The TensorBoard run that a stream's own points and records belong to."""
    return stream.origin if stream.rank is None else f"{stream.host}/{stream.origin}"


def source_of(stream: Stream, key: Key) -> Source:
    if key.node is not None:
        return Source(f"node {key.node}"[:MAX_NAME], key.node[:MAX_NAME], key.node[:MAX_NAME], None)
    if key.rank is not None and key.rank != stream.rank:  # the command is itself a launcher
        return Source(of_rank(key.rank), of_rank(key.rank), None, key.rank)
    node = _federated_node(stream) or stream.host or None
    return Source(stream.origin, stream_source(stream), node, stream.rank)


def _federated_node(stream: Stream) -> str | None:
    """Fed-BioMed's monitor writes `runs/<node id>/` for each node."""
    found = re.search(r"(?:^|/)runs/([^/]+)/[^/]+$", stream.path)
    if found and stream.rank is None and not _NOT_A_NODE.fullmatch(found[1]):
        return found[1][:MAX_NAME]
    return None


def _writer(stream: Stream, *, crowded: bool) -> str:
    """tensorboardX names no process, so where ranks share a node, each file may be another's."""
    if stream.pid is None and crowded:
        return stream.path.rpartition("tfevents.")[2][-100:]
    return f"{stream.host[:100]} {stream.pid or ''}".strip()
