"""Which folders are runs, judged by the files in them. All paths are absolute."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from fnmatch import fnmatchcase
from types import MappingProxyType

from experiments.readers.results import files

# A file at this place below a folder shows that one execution wrote the folder.
_OWN_FILE = re.compile(
    r"\.hydra/config\.yaml|hparams\.yaml|[^/]*tfevents[^/]*|trainer_state\.json|run-[^/]+\.wandb"
    r"|meta\.yaml"
)
# Folders that are always a part of a run
_PART = re.compile(
    r"\..*|train(?:ing)?|val(?:id(?:ation)?)?|eval|test|(?:tmp-)?checkpoint(?:s|-\d+)"
    r"|metrics|params"
)
# Folders that libraries and scripts make, for one run or for many
_TOOLS = re.compile(
    r"wandb|mlruns|ml\w+\.(?:db|sqlite)|runs|(?:\w+_)?logs?|tb|tensorboard|csv|events|summaries"
)
_TRACKER_RUN = re.compile(r"/run-([^/]+)\.wandb$|/([0-9a-f]{32})/meta\.yaml$")
_DATA = re.compile(r"data(?:sets?)?|predictions?|results?|outputs?|tables?")


def find(
    tops: Iterable[str],
    paths: Iterable[str],
    *,
    each: bool,
    known: Collection[str] = (),
    contents: Mapping[str, bytes] = MappingProxyType({}),
) -> dict[str, list[str]]:
    """The runs at or below `tops`, each with its files. Those in `known` stay runs.

    With `each`, a pattern has matched the tops, so each is a run unless it holds several trainings.
    `contents` has Lightning's configs, which tell those from one training that was resumed.
    """
    outermost, inside = set(tops), defaultdict(list)
    for path in paths:
        if top := next((it for it in parents(path) if it in outermost), None):
            inside[top].append(path)
    runs: dict[str, list[str]] = {}
    above_known = {parent for folder in known for parent in parents(folder)}
    for top, its in inside.items():
        is_run = each and not _may_be_several(its, contents) and top not in above_known
        runs |= {top: its} if is_run else _split(top, its, known, is_top=not each)
    return {
        folder: runs[folder]
        for folder in sorted(runs, key=files.natural_order)
        if folder in known or not all(map(_is_record, runs[folder]))
    }


def parents(path: str) -> Iterator[str]:
    """The outermost first, without the root."""
    return (path[:at] for at, character in enumerate(path) if character == "/" and at)


def common_parent(folders: Iterable[str]) -> str:
    return posixpath.commonpath([posixpath.dirname(it) for it in folders])


def _may_be_several(paths: list[str], contents: Mapping[str, bytes]) -> bool:
    tracker_runs = {found.groups() for path in paths if (found := _TRACKER_RUN.search(path))}
    return (
        any(fnmatchcase(path, files.HYDRA_CONFIG) for path in paths)
        or len({contents[path] for path in paths if path in contents}) > 1
        or any(len({ids[at] for ids in tracker_runs} - {None}) > 1 for at in (0, 1))
    )


def _is_record(path: str) -> bool:
    return path.endswith("/meta.yaml")


def _split(
    folder: str, paths: list[str], known: Collection[str], *, is_top: bool = False
) -> dict[str, list[str]]:
    whole, start = {folder: paths}, len(folder) + 1
    if folder in known or any(_OWN_FILE.fullmatch(path, start) for path in paths):
        return whole
    by_name, has_own = defaultdict(list), False
    for path in paths:
        name, is_deeper, _ = path[start:].partition("/")
        if is_deeper and not _PART.fullmatch(name):
            by_name[name].append(path)
        else:
            has_own = True
    below = {
        name: _split(f"{folder}/{name}", its, known)
        for name, its in by_name.items()
        if not (_DATA.fullmatch(name) and all(map(files.may_be_data, its)))
    }
    runs = {run: its for found in below.values() for run, its in found.items()}
    if any(run in known for run in runs):
        return runs
    are_tools = all(_TOOLS.fullmatch(name) and len(its) <= 1 for name, its in below.items())
    if are_tools and (has_own or len(below) != 1 or not is_top):
        return whole
    return whole if has_own and len(runs) == 1 and not is_top else runs
