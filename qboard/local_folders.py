"""Packs the logs, metrics files and configs of folders on this machine."""

import glob
import os
import tarfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import IO

from experiments.readers.results import files
from qboard import polling
from qboard.errors import Invalid

MAX_DATA_BYTES = 64 * 2**20  # a larger table is data, unless its name says otherwise


def expand(texts: Sequence[str]) -> tuple[list[Path], bool]:
    """The folders, and whether each is one run. A shell may have expanded a pattern already."""
    found, each = [], len(texts) > 1
    for text in map(os.path.expanduser, texts):
        is_pattern = not os.path.exists(text)
        if not (matches := glob.glob(text, recursive=True) if is_pattern else [text]):
            raise Invalid(f"There is no folder {text}. For one on a cluster, write CLUSTER:{text}.")
        found += [Path(it).resolve() for it in matches if os.path.isdir(it)]
        each |= is_pattern
    if not found:
        raise Invalid(f"{texts[0]} is not a folder. Give the folder that holds the results.")
    tops = set(found)
    return sorted(it for it in tops if tops.isdisjoint(it.parents)), each


def pack(tops: Sequence[Path], archive: IO[bytes]) -> list[str]:
    """Write a gzip tar. Returns the folders' names in it."""
    paths = {f"/{_name(path)}": path for top in tops for path in _files(top)}
    with tarfile.open(fileobj=archive, mode="w:gz", compresslevel=1) as tar:
        for name in files.wanted(paths):
            try:
                with paths[name].open("rb") as file:
                    info, now = tarfile.TarInfo(name[1:]), os.fstat(file.fileno())
                    info.size, info.mtime = now.st_size, now.st_mtime
                    if info.size > MAX_DATA_BYTES and files.may_be_data(name):
                        polling.log.warning("%s is taken for data, and left out.", paths[name])
                    else:
                        tar.addfile(info, file)
            except OSError as error:
                raise Invalid(f"Cannot read {paths[name]}: {error.strerror or error}.") from None
    return [_name(top) for top in tops]


def _name(path: Path) -> str:
    return path.as_posix().replace(":/", "/", bool(path.drive)).lstrip("/")


def _files(top: Path) -> Iterator[Path]:
    """As on a cluster, links below the folder are not followed."""
    for parent, folders, names in os.walk(top, onerror=_warn):
        folders[:] = sorted(name for name in folders if not files.is_skipped(name))
        paths = (Path(parent, name) for name in sorted(names))
        yield from (path for path in paths if path.is_file() and not path.is_symlink())


def _warn(error: OSError) -> None:
    polling.log.warning("%s is left out: %s.", error.filename, error.strerror)
