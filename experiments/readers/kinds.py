"""The kinds of file that curves are read from. A new kind is one reader and one row of KINDS."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from enum import Enum, auto
from fnmatch import fnmatchcase
from typing import Any, NamedTuple

from experiments.readers import events, lines, printed, restarts, tag_aliases
from experiments.readers.collector import Priority, no_priority
from experiments.readers.points import Reading
from experiments.readers.printed.labels import ANY_RANKS, PossibleRanks
from experiments.readers.trackers import mlflow, tables, trainer_state, wandb

State = Mapping[str, Any]

# Not searched: they hold installed packages, downloaded models and qboard's own files.
SKIPPED_FOLDERS = (".qboard", ".git", ".cache", "site-packages", "node_modules", "models--*")
# Fed-BioMed's monitor writes runs/<node id>/: in its root before 6.2, then in the experiment's.
_FEDBIOMED_FOLDER = re.compile(
    r"(?:^|/)(?:(?:Experiment_\d+|var/experiments/[^/]+)/runs/|runs/NODE_)[^/]+$"
)


@dataclass(frozen=True)
class ReadOptions:
    """What a reader may need besides its bytes and its state."""

    path: str
    now: float
    final: bool
    priority: Priority = no_priority
    ended_normally: bool = True
    patterns: tuple[str, ...] = ()
    formats: bool = True
    ranks: PossibleRanks = ANY_RANKS


class Writing(Enum):
    APPENDED = auto()
    REWRITTEN = auto()  # appended to, and at times written again from its start
    SNAPSHOT = auto()  # written whole now and then, with all points so far


class Origin(NamedTuple):
    """What a file's curves are listed under."""

    name: str
    run_id: str = ""  # the tracker's own, which tells apart several of its runs in one attempt
    node: str | None = None  # a federated node that the path names


Reader = Callable[[bytes, State, ReadOptions], Reading]


@dataclass(frozen=True)
class FileKind:
    name: str  # stored as Stream.kind
    title: str
    read: Reader
    series_kind: str  # stored as Series.kind
    # As for `find -path`. A kind with none is at a fixed place, which the job's scripts give it.
    globs: tuple[str, ...] = ()
    # Names that data has too, so only so many in one folder are looked at
    broad_globs: tuple[str, ...] = ()
    # None if the path is not of this kind after all
    origin: Callable[[str], Origin | None] = Origin
    writing: Writing = Writing.APPENDED
    has_one_writer: bool = False  # its name is unique to the process that made it
    names_its_writer: bool = False  # by host and process id
    resumes_within_attempt: bool = False  # a later file of the same origin continues it
    ends_every_line: bool = False  # so a last line without an end was cut off
    exporter: str = ""  # a program in `remote/` that prints it as the text that `read` takes
    resumed_state: Callable[[State], dict[str, Any]] = restarts.resumed_state
    max_files: int = 2048  # of one attempt
    largest_read: int = 8 * 2**20  # more than its longest line or record
    first_pace: float = 1e-6  # CPU seconds for a byte, until a file's own is measured

    @property
    def is_kept_by_link(self) -> bool:
        """A hard link lets it be read to its end even if the program deletes it."""
        return bool(self.globs) and self.writing is not Writing.SNAPSHOT and not self.exporter


def _plain(read: Callable[..., Reading]) -> Reader:
    return lambda data, state, it: read(
        data, state, now=it.now, final=it.final, priority=it.priority
    )


def _read_log(data: bytes, state: State, it: ReadOptions) -> Reading:
    return printed.read(
        data,
        state,
        now=it.now,
        final=it.final,
        priority=it.priority,
        patterns=it.patterns,
        formats=it.formats,
        ranks=it.ranks,
        ended_normally=it.ended_normally,
    )


def _read_table(data: bytes, state: State, it: ReadOptions) -> Reading:
    return tables.read(
        data,
        state,
        now=it.now,
        final=it.final,
        priority=it.priority,
        ended_normally=it.ended_normally,
    )


def _read_mlflow_file(data: bytes, state: State, it: ReadOptions) -> Reading:
    file = mlflow.store_file(it.path)
    assert file
    if file.kind == "params":
        return mlflow.read_param(data, state, now=it.now, final=it.final, name=file.name)
    return mlflow.read_metric(
        data, state, now=it.now, final=it.final, name=file.name, priority=it.priority
    )


def _read_mlflow_export(data: bytes, state: State, it: ReadOptions) -> Reading:
    """The first MLflow run goes without its id, so that it extends an earlier attempt's curves."""
    reading = mlflow.read_export(data, state, now=it.now, final=it.final, priority=it.priority)
    first = state.get("first_run") or next((key.node for key in reading.points), None)
    keys = {key: key._replace(node=None) if key.node == first else key for key in reading.points}
    return replace(
        reading,
        state=reading.state | {"first_run": first},
        points={keys[key]: points for key, points in reading.points.items()},
        counted=frozenset(keys[key] for key in reading.counted),
    )


def _events_origin(path: str) -> Origin | None:
    directory, _, name = path.rpartition("/")
    if "tfevents" not in name or name.endswith(".profile-empty"):
        return None
    node = directory.rpartition("/")[2] if _FEDBIOMED_FOLDER.search(directory) else None
    return Origin(directory.removeprefix("runs/") or "events", node=node)


def _wandb_origin(path: str) -> Origin:
    return Origin("wandb", path.rpartition("/")[2].removeprefix("run-").removesuffix(".wandb"))


def _mlflow_origin(path: str) -> Origin | None:
    file = mlflow.store_file(path)
    return Origin("mlflow", file.run_id) if file else None


def _table_origin(path: str) -> Origin:
    """`loss` in val_log.csv or val/log.csv is a validation loss. The origin's end says so."""
    *folders, name = path.split("/")
    words = set(tag_aliases.split(name))
    if folders and len(folder := tag_aliases.split(folders[-1])) == 1:
        words.update(folder)
    phases = words & tag_aliases.PHASES
    is_held_out = len(phases) == 1 and phases <= tag_aliases.HELD_OUT
    return Origin(f"{path}/{phases.pop()}" if is_held_out else path)


def _trainer_origin(path: str) -> Origin:
    """Each checkpoint has a copy, which is the one before and more."""
    return Origin(re.sub(r"(?<![^/])(?:tmp-)?checkpoint-\d+/", "", path))


_MLFLOW_RUN = "*/[0-9]*/" + "?" * 32

# Where a metric is logged in several ways, the earlier row's curve is preferred.
_ROWS = (
    FileKind(
        "events",
        "TensorBoard event files",
        _plain(events.read),
        "events",
        globs=("*tfevents*",),
        origin=_events_origin,
        has_one_writer=True,
        names_its_writer=True,
        largest_read=16 * 2**20,
        first_pace=5e-8,
    ),
    FileKind(
        "lines",
        "the file $QBOARD_METRICS",
        _plain(lines.read),
        "lines",
        ends_every_line=True,
    ),
    FileKind(
        "wandb",
        "W&B run files",
        _plain(wandb.read),
        "wandb",
        globs=("*/run-*.wandb",),
        origin=_wandb_origin,
        has_one_writer=True,
        resumes_within_attempt=True,
        resumed_state=wandb.continued_state,
    ),
    FileKind(
        "mlflow",
        "MLflow's file store",
        _read_mlflow_file,
        "mlflow",
        globs=(f"{_MLFLOW_RUN}/metrics/*", f"{_MLFLOW_RUN}/params/*"),
        origin=_mlflow_origin,
        max_files=4096,
    ),
    FileKind(
        "mlflow_db",
        "MLflow's database mlflow.db",
        _read_mlflow_export,
        "mlflow_db",
        globs=("*/mlflow.db", "*/mlruns.db", "*/mlflow.sqlite"),
        exporter="mlflow_export.py",
        max_files=16,
    ),
    FileKind(
        "table",
        "CSV and JSON-lines metrics files",
        _read_table,
        "table",
        globs=(
            *("*/metrics.csv", "*/results.csv", "*/progress.csv", "*/history.csv"),
            *("*/metrics.jsonl", "*/metrics.json", "*/scalars.json", "*/result.json"),
            *("*/training.log", "*/log.txt"),
        ),
        broad_globs=("*.csv", "*.tsv", "*.jsonl", "*.ndjson"),
        origin=_table_origin,
        writing=Writing.REWRITTEN,
        largest_read=2**20,
        first_pace=2e-6,
    ),
    FileKind(
        "trainer",
        "Transformers' trainer_state.json",
        _plain(trainer_state.read),
        "trainer",
        globs=("*/trainer_state.json",),
        origin=_trainer_origin,
        writing=Writing.SNAPSHOT,
        largest_read=32 * 2**20,
        first_pace=1e-7,
    ),
    FileKind("log", "printed output", _read_log, "printed", largest_read=2**20, first_pace=2e-6),
)

KINDS = {kind.name: kind for kind in _ROWS}
BY_SERIES_KIND = {kind.series_kind: kind for kind in _ROWS}
PRECEDENCE = {kind.series_kind: place for place, kind in enumerate(_ROWS)}
GLOBS = tuple(glob for kind in _ROWS for glob in kind.globs)
BROAD_GLOBS = tuple(glob for kind in _ROWS for glob in kind.broad_globs)


def kind_of(path: str) -> FileKind | None:
    """The kind that a path's name shows. Any other file can only be read as a printed log."""
    for kind in KINDS.values():
        globs = (*kind.globs, *kind.broad_globs)
        if any(fnmatchcase(f"/{path}", glob) for glob in globs) and kind.origin(path):
            return kind
    return None


def is_rejected(state: State) -> bool:
    """Whether the reader has found that its file holds something else than metrics."""
    return bool(state.get("rejected"))


def without_curves(state: State) -> dict[str, Any]:
    """What a reader knows of its file's format, without the steps that it has seen."""
    return {key: value for key, value in state.items() if key not in ("keys", "offsets", "latest")}
