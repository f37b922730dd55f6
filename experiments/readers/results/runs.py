"""Which folders are runs, judged by the files in them. All paths are absolute."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from fnmatch import fnmatchcase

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
_TOOLS = re.compile(r"wandb|mlruns|runs|(?:\w+_)?logs?|tb|tensorboard|csv|events|summaries")
_DATA = re.compile(r"data(?:sets?)?|predictions?|results?|outputs?|tables?")


def find(
    tops: Iterable[str], paths: Iterable[str], *, each: bool, known: Collection[str] = ()
) -> dict[str, list[str]]:
    """The runs at or below `tops`, each with its files. Those in `known` stay runs.

    With `each`, a pattern has matched the tops, so each is a run unless it holds Hydra's runs.
    """
    outermost, inside = set(tops), defaultdict(list)
    for path in paths:
        if top := next((it for it in parents(path) if it in outermost), None):
            inside[top].append(path)
    runs = {}
    above_known = {parent for folder in known for parent in parents(folder)}
    for top, its in inside.items():
        has_hydra = any(fnmatchcase(path, files.HYDRA_CONFIG) for path in its)
        is_run = each and not has_hydra and top not in above_known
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
