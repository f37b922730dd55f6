"""The files of a folder of results that an import reads, and the order in which it reads them."""

import posixpath
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from fnmatch import fnmatchcase, translate
from typing import NamedTuple

from experiments.readers import kinds
from experiments.readers.kinds import KINDS, Writing

HYDRA_CONFIG = "*/.hydra/config.yaml"
LIGHTNING_CONFIG = "*/hparams.yaml"
MLFLOW_RECORD = f"*/{'[0-9a-f]' * 32}/meta.yaml"
CONFIG_GLOBS = (HYDRA_CONFIG, LIGHTNING_CONFIG, MLFLOW_RECORD)
LOG_GLOBS = (
    *("*.out", "*.err", "*.log", "*.OU", "*.ER", "*.output", "*.error"),
    *("*stdout", "*stderr", "*stdout.txt", "*stderr.txt", "*/out.txt", "*/output.txt", "*log.txt"),
)
GLOBS = (*kinds.GLOBS, *kinds.BROAD_GLOBS, *LOG_GLOBS, "*.[oe][0-9]*", *CONFIG_GLOBS)
SKIPPED_FOLDERS = (*kinds.SKIPPED_FOLDERS, ".trash", "__MACOSX", ".ipynb_checkpoints")

MAX_LOGS = 256  # of one run
MAX_BROAD_IN_FOLDER = 200  # a folder with more files of such names holds data

# PBS and Grid Engine name a job's logs NAME.oID and NAME.eID, with the task of an array after it.
_LOG = re.compile("|".join([*map(translate, LOG_GLOBS), r".*\.[oe]\d+(?:[.-]\d+)?$"]))
_NO_LOG = re.compile(r"/(?:a\.out|debug(?:-internal|-core|-cli[^/]*)?\.log)$|tfevents")
# The parts of a path that tell one execution of a script from the next.
_EXECUTION = re.compile(
    r"(?<=/)version_\d+/|(?<=/)[A-Z][a-z]{2}\d\d_\d\d-\d\d-\d\d_[^/]*/"  # Lightning, PyTorch
    r"|(?<=/)ml(?:flow|runs)\.(?:db|sqlite)/[0-9a-f]{32}/"  # a run of a database
    r"|(?<=/)(?:offline-)?run-\d{8}_\d{6}-[^/]+/"  # W&B
    r"|(?<=/)\d{4}-?\d\d-?\d\d[-_T]\d\d[-:]?\d\d[-:]?\d\d/"
)
_JOB_NUMBER = re.compile(r"(?<=slurm-)\d+|(?<=\.[oe])\d+|(?<!\d)\d{4,}(?:[-_T:]\d{2,})*(?=[^/]*$)")
_RANK = re.compile(r"(?<![a-z])(?<!local[-_])rank[-_]?(\d{1,6})(?!\d)", re.IGNORECASE)


class ResultFile(NamedTuple):
    size: int
    changed: float
    checksum: str = ""  # where a copy may have given it a new time

    def is_same(self, other: "ResultFile") -> bool:
        return self.checksum == other.checksum if self.checksum else self == other


class Chain(NamedTuple):
    """Files that successive executions wrote of the same curves, the earliest first."""

    kind: str
    origin: str
    rank: int | None
    paths: list[str]


def is_skipped(folder_name: str) -> bool:
    return any(fnmatchcase(folder_name, glob) for glob in SKIPPED_FOLDERS)


def is_log(path: str) -> bool:
    return bool(_LOG.match(path)) and not _NO_LOG.search(path)


def is_config(path: str) -> bool:
    return any(fnmatchcase(path, glob) for glob in CONFIG_GLOBS)


def may_be_data(path: str) -> bool:
    """Whether only its suffix makes it a table of metrics."""
    return path.endswith(tuple(it[1:] for it in kinds.BROAD_GLOBS)) and not any(
        fnmatchcase(path, glob) for glob in kinds.GLOBS
    )


def wanted(paths: Iterable[str]) -> list[str]:
    """Those of these absolute paths that an import reads, in the order given."""
    kept, broad = [], Counter[str]()
    for path in paths:
        folder, name = posixpath.split(path)
        if not path.isprintable() or "\ufffd" in path or name.startswith("._"):
            continue
        if may_be_data(path):
            broad[folder] += 1
            if broad[folder] > MAX_BROAD_IN_FOLDER:
                continue
        if is_log(path) or is_config(path) or kinds.kind_of(path):
            kept.append(path)
    return kept


def natural_order(path: str) -> list[tuple[int, str]]:
    """A sort key by which version_9 comes before version_10."""
    parts = re.findall(r"([0-9]{1,18})|([^0-9]+)", path)
    return [(int(digits), "") if digits else (-1, text) for digits, text in parts]


def chains(folder: str, files: Mapping[str, ResultFile]) -> list[Chain]:
    """What to read of a run's files, which are given by absolute path."""
    found: dict[tuple[str, str, str], list[str]] = defaultdict(list)
    for path in sorted(files, key=natural_order):
        inside = _EXECUTION.sub("", path.removeprefix(folder))
        if kind := kinds.kind_of(path):
            origin = kind.origin(inside[1:]) or kind.origin(path)
            assert origin
            # MLflow has one file for each metric and parameter.
            part = path.rpartition(origin.run_id)[2] if kind.name == "mlflow" else ""
            found[kind.name, origin.name, part].append(path)
        if is_log(path):  # log.txt may be either, so both readers try it
            found["log", _JOB_NUMBER.sub("N", inside[1:]), ""].append(path)
    result = []
    for (name, source, _), paths in found.items():
        if KINDS[name].writing is Writing.SNAPSHOT:
            paths[:] = [max(reversed(paths), key=lambda it: files[it].size)]
        elif name == "events":  # their names start with a time
            paths.sort(key=lambda it: natural_order(posixpath.basename(it)))
        elif name in ("wandb", "mlflow", "mlflow_db"):  # their ids are random
            paths.sort(key=lambda it: files[it].changed)
        named = _RANK.search(source)
        rank = (int(named[1]) if named else 0) if name == "log" else None
        result.append(Chain(name, source, rank, paths))
    return result


def max_files(kind: str) -> int:
    return MAX_LOGS if kind == "log" else KINDS[kind].max_files
