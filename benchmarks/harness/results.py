"""Figures, their targets, and the table of them."""

import os
import platform
import re
import sqlite3
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path

Unit = Callable[[float], str]


@dataclass(frozen=True)
class Result:
    work: str
    ours: str
    other: str = ""
    ratio: str = ""
    target: str = ""
    met: bool | None = None  # None without a target, or without the peer


def seconds(value: float) -> str:
    return f"{value * 1000:.1f} ms" if value < 1 else f"{value:.2f} s"


def megabytes(value: float) -> str:
    return f"{value / 1e6:.1f} MB"


def ahead(
    work: str, ours: float, peer: str, theirs: float | None, times: float, unit: Unit = seconds
) -> Result:
    """The peer must need `times` as much. Its figure is None when peers are left out."""
    if theirs is None:
        return Result(work, unit(ours))
    ratio = theirs / ours
    other = f"{peer}: {unit(theirs)}"
    return Result(work, unit(ours), other, f"{ratio:.1f}x", f"at least {times:g}x", ratio >= times)


def scaling(work: str, ours: float, base: str, based: float, times: float) -> Result:
    """qboard may take `times` as long as it does for the smaller work named by `base`."""
    ratio, other = ours / based, f"{base}: {seconds(based)}"
    return Result(work, seconds(ours), other, f"{ratio:.2f}", f"at most {times:g}", ratio <= times)


def under(work: str, ours: float, limit: float, unit: Unit = seconds) -> Result:
    return Result(work, unit(ours), target=f"under {unit(limit)}", met=ours < limit)


def line(row: str, result: Result) -> str:
    verdict = {True: "met", False: "**missed**", None: ""}[result.met]
    cells = row, result.work, result.ours, result.other, result.ratio, result.target, verdict
    return f"| {' | '.join(cells)} |"


def table(results: Iterable[tuple[str, Result]]) -> str:
    """In Markdown."""
    head = ["| row | work | qboard | against | ratio | target | result |", "|---" * 7 + "|"]
    return "\n".join([*head, *(line(*each) for each in results)])


def machine() -> str:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**30
    return (
        f"{len(os.sched_getaffinity(0))} cores of {model[1] if model else platform.machine()}, "
        f"{memory:.0f} GB, Python {platform.python_version()}, SQLite {sqlite3.sqlite_version}; "
        f"load {os.getloadavg()[0]:.1f} at the start."
    )
