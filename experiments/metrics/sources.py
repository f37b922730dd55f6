"""Whose curve it is: a rank's, a federated node's or a metrics file's.

An origin names a source without its host, so that a run that continues elsewhere stays one curve.
"""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from experiments.models import Stream
from experiments.readers.kinds import KINDS, Origin
from experiments.readers.points import Key

MAX_NAME = 200
_RUNS_FOLDER = re.compile(r"(?:^|/)runs/([^/]+)/[^/]+$")
_FEDBIOMED_TAGS = ("TRAINING/", "VALIDATION ON ")
_RANK_IN_PATH = re.compile(r"(?<![a-z])(?<!local[-_])rank[-_]?([0-9]{1,7})(?![0-9])", re.IGNORECASE)


@dataclass(frozen=True)
class Source:
    origin: str
    name: str
    node: str | None
    rank: int | None


def of_rank(rank: int) -> str:
    return f"rank-{rank}"


def assign_source(
    stream: Stream, origin: Origin, others: Sequence[Stream], resources: Mapping[str, Any]
) -> None:
    """Give a new file its origin, and its rank where its name shows which one wrote it."""
    stream.origin, stream.tracker_run = origin.name[-MAX_NAME:], origin.run_id[:MAX_NAME]
    if stream.tracker_run:
        stream.origin = _tracker_origin(stream, others)
    if not KINDS[stream.kind].names_its_writer:
        return
    if resources["nodes"] * resources["ranks_per_node"] == 1:
        return
    crowded = resources["ranks_per_node"] > 1
    if stream.attempt and stream.job.experiment.spec.script:  # whose one log holds all ranks
        hosts = [host.partition(".")[0] for host in stream.attempt.hosts]
        if len(hosts) == resources["nodes"] * resources["ranks_per_node"] and stream.host in hosts:
            stream.rank = hosts.index(stream.host)
            stream.origin = f"{of_rank(stream.rank)}/{stream.origin}"
            return
    elif log := _log_of_writer(stream, others, crowded=crowded):
        stream.rank, stream.host = log.rank, log.host
        stream.origin = f"{log.origin}/{stream.origin}"
        return
    writer = _writer(stream, crowded=crowded)
    if any(s.origin == stream.origin and _writer(s, crowded=crowded) != writer for s in others):
        stream.origin += f" ({writer})"  # two writers' curves must not be mixed


def _tracker_origin(stream: Stream, others: Sequence[Stream]) -> str:
    """An attempt's first tracker run goes without its id, so that attempts form one curve."""
    known = {it.tracker_run: it.origin for it in others if it.kind == stream.kind}
    if not known:
        return stream.origin
    return known.get(stream.tracker_run) or f"{stream.origin} ({stream.tracker_run[:40]})"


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
    if key.node is not None and KINDS[stream.kind].globs:  # one of several groups in the file
        name = f"{stream.origin} ({key.node[:100]})"
        return Source(name, name, key.node[:MAX_NAME], None)
    if key.node is not None:
        return Source(f"node {key.node}"[:MAX_NAME], key.node[:MAX_NAME], key.node[:MAX_NAME], None)
    if key.rank is not None and key.rank != stream.rank:  # the command is itself a launcher
        return Source(of_rank(key.rank), of_rank(key.rank), None, key.rank)
    if node := _federated_node(stream, key.tag):
        return Source(stream.origin, node, node, None)
    return Source(stream.origin, stream_source(stream), stream.host or None, stream.rank)


def _federated_node(stream: Stream, tag: str) -> str | None:
    found = _RUNS_FOLDER.search(stream.path)
    if not found or stream.rank is not None:
        return None
    origin = KINDS[stream.kind].origin(stream.path)
    is_node = (origin and origin.node) or tag.startswith(_FEDBIOMED_TAGS)
    return found[1][:MAX_NAME] if is_node else None


def _writer(stream: Stream, *, crowded: bool) -> str:
    """tensorboardX names no process, so where ranks share a node, each file may be another's."""
    if stream.pid is None and crowded:
        return stream.path.rpartition("tfevents.")[2][-100:]
    return f"{stream.host[:100]} {stream.pid or ''}".strip()
