"""Measuring time, memory and disk."""

import sqlite3
import statistics
import time
from collections.abc import Callable
from contextlib import closing, suppress
from pathlib import Path
from typing import TypeVar

import psutil

T = TypeVar("T")

PATIENCE = 600


def timed(work: Callable[[], T]) -> tuple[float, T]:
    began = time.perf_counter()
    result = work()
    return time.perf_counter() - began, result


def median_time(work: Callable[[], T], repeats: int) -> tuple[float, T]:
    """The median of so many calls, and what the last gave."""
    runs = [timed(work) for _ in range(repeats)]
    return statistics.median(seconds for seconds, _ in runs), runs[-1][1]


def until(condition: Callable[[], T | None], what: str, pause: float = 0.05) -> T:
    deadline = time.monotonic() + PATIENCE
    while not (result := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"Gave up waiting for {what}.")
        time.sleep(pause)
    return result


def expect(condition: object, what: str) -> None:
    """A quick wrong answer is no result."""
    if not condition:
        raise ValueError(f"Expected {what}.")


def family(pid: int) -> list[psutil.Process]:
    parent = psutil.Process(pid)
    return [parent, *parent.children(recursive=True)]


def resident(pid: int, field: str = "VmRSS") -> int:
    """Bytes, over a process and its descendants. `VmHWM` adds up the peak of each."""
    total = 0
    for process in family(pid):
        with suppress(OSError):
            for line in Path(f"/proc/{process.pid}/status").read_text().splitlines():
                total += int(line.split()[1]) * 1024 if line.startswith(field) else 0
    return total


def reset_peaks(pid: int) -> None:
    for process in family(pid):
        Path(f"/proc/{process.pid}/clear_refs").write_text("5")


def cpu_seconds(pid: int) -> float:
    return sum(sum(process.cpu_times()[:2]) for process in family(pid))


def database_bytes(path: Path) -> int:
    """The pages in use of an SQLite file, with those still in its write-ahead log."""
    with closing(sqlite3.connect(path, timeout=60)) as database:
        pages, free, size = (
            database.execute(f"PRAGMA {name}").fetchone()[0]
            for name in ("page_count", "freelist_count", "page_size")
        )
    return int((pages - free) * size)
