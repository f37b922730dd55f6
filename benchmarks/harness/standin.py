"""`python -m benchmarks.harness.standin START PROCESSES` is a worker whose clusters are made up.

Each run was an hour old at the time START. It writes a line to its log and one to its metrics every
`PERIOD`, and a sample of its node and GPU every minute. The worker prints lines of the form
`KIND TIME VALUE LOGIN`:

    lag      a cycle begins, so many seconds overdue
    delay0   a line of metrics is stored, so many seconds after it was written; the digit is that of
             its experiment
    qsub, qdel, qstat      the scheduler is called
"""

import base64
import os
import re
import sys
import time
import zlib
from collections.abc import Iterable
from functools import cache
from typing import Any
from unittest import mock

from benchmarks.harness import pbs
from clusters.transports.base import Output

PERIOD = 50  # so that a tenth have new output in each file interval
SAMPLE_PERIOD = 60
AGE = 3600
ROUND_TRIP = 0.05
RANK_FILE, USAGE_FILE = ".qboard/ranks/0@node@1", ".qboard/ranks/usage@node"

_DELETED = "Job Id: %s\n    job_state = F\n    Exit_status = 271\n\n"
_output = 1


def line(path: str, step: int) -> bytes:
    """All of one file's are equally long."""
    if path.endswith(".jsonl"):
        return b'{"step": %8d, "loss": %.6f, "accuracy": 0.5}\n' % (step, 1 / (step + 1))
    return b"Saved the checkpoint of epoch %8d\n" % step


def sample(start: float, number: int) -> bytes:
    """These too are equally long."""
    age, noise = number * SAMPLE_PERIOD, zlib.crc32(b"%d" % number)
    now, memory = start - AGE + age, 10**6 + noise % 10**6
    counts = b" %012d" * 9 % (age * 900, 0, memory, 9000, memory, *[age * 10**6 + noise % 999] * 4)
    gpu = b"0 30 %d 100 %d 300" % (80 + noise % 20, 70000 + noise % 9999)
    return b"\x1esample %.2f%b\n\x1egpu %.2f %b\n" % (now, counts, now, gpu)


def _note(kind: str, value: float, login: str) -> None:
    os.write(_output, f"{kind} {time.time():f} {value:f} {login}\n".encode())


class GrowingFile:
    """It holds what was written from START on."""

    def __init__(self, path: str, start: float) -> None:
        self.path, self.start, self.is_usage = path, start, path.endswith(USAGE_FILE)
        self.period = SAMPLE_PERIOD if self.is_usage else PERIOD
        self.first_at = (
            start + zlib.crc32(path.rpartition("/")[0].encode()) % 1000 / 1000 * self.period
        )
        self.width = len(self.record(0)) if "@" in path else 0

    def record(self, index: int) -> bytes:
        number = AGE // self.period + index
        return sample(self.start, number) if self.is_usage else line(self.path, number)

    def count(self) -> int:
        return int((time.time() - self.first_at) / self.period + 1) if self.width else 0


class StandIn:
    def __init__(self, start: float, login: str) -> None:
        self._file = cache(lambda path: GrowingFile(path, start))
        self._login, self._deleted = login, set[str]()
        self.fetched: list[tuple[str, float]] = []  # lines of metrics: experiment, and time written

    def bash(self, stdin: Iterable[bytes], *, login: bool, timeout: float, cap: int) -> Output:
        script, *given = (part.decode() for part in stdin)
        time.sleep(ROUND_TRIP)
        mark = next(re.finditer("qboard-[0-9a-f]{32}", script))[0].encode()
        answer = self._answer(script, "".join(given).splitlines())
        return Output(0, *(b"%b<%b>%b:0:" % (mark, it, mark) for it in (answer, b"")))

    def is_alive(self) -> bool:
        return True

    def close(self) -> None:
        """Nothing was opened."""

    def _answer(self, script: str, listing: list[str]) -> bytes:
        last, _, mark = script.rpartition("\n)\n")[0].rpartition("\n")[2].partition(" ")
        if last == "stat_files":
            return self._sizes(listing)
        if last == "fetch":
            reads = (it.split() for it in listing if it[:1].isdigit())
            return b"".join(self._read(*it) + f"{mark}+".encode() for it in reads)
        if found := re.search(r"^records (\d.*)$", script, re.MULTILINE):
            return self._status(found[1].split(), script.count("/alive"))
        if tokens := re.findall(r"^submit (\w{12}) ", script, re.MULTILINE):
            _note("qsub", 0, self._login)
            ids = (base64.b64encode(b"%d.pbs" % int(it, 16)).decode() for it in tokens)
            return "".join(
                f"{a} answered 0 {b} \n" for a, b in zip(tokens, ids, strict=True)
            ).encode()
        if tokens := re.findall(r"^mark_cancelled (\w{12}) ", script, re.MULTILINE):
            if "qdel" in script:
                _note("qdel", 0, self._login)
                self._deleted.update(f"{int(it, 16)}.pbs" for it in tokens)
            return "".join(f"{it} claimed\n" for it in tokens).encode()
        if re.search(r"^freeze_now \d", script, re.MULTILINE):
            return f"frozen\n/work/{self._login}-{time.time_ns()}\n{'0' * 64}\n".encode()
        raise ValueError(f"The stand-in does not know this command: {script[-300:]}")

    def _sizes(self, listing: list[str]) -> bytes:
        scanned = f"{RANK_FILE}.log", f"{RANK_FILE}.jsonl", USAGE_FILE
        paths = [it + name for it in listing for name in (scanned if it.endswith("/") else [""])]
        files = map(self._file, paths)
        return "".join(f"{it.count() * it.width} {it.path}\n" for it in files).encode()

    def _read(self, offset: str, count: str, path: str) -> bytes:
        file = self._file(path)
        if path.endswith(".jsonl"):
            # A read begins with the last 64 bytes that are already stored.
            new = range(-(-int(offset) // file.width) + bool(int(offset)), file.count())
            experiment = path.split("/")[2][-1]
            self.fetched += [(experiment, file.first_at + it * PERIOD) for it in new]
        return b"".join(map(file.record, range(file.count())))[int(offset) :][: int(count)]

    def _status(self, ids: list[str], heartbeats: int) -> bytes:
        _note("qstat", 0, self._login)
        records = "".join((_DELETED if it in self._deleted else pbs.RECORD) % it for it in ids)
        clocks = f" {time.time():.3f}" * (1 + heartbeats)
        return f"{records}qboard: end of the list\nqboard-clocks{clocks}".encode()


def main(start: float, processes: int | None) -> None:
    from qboard.cli.server import setup_service

    setup_service()
    from clusters.connections import logins
    from experiments.engine import lease
    from portal.server import background

    global _output
    _output = os.dup(1)
    begin, release = lease.Cycle.__init__, lease.release
    clusters: dict[int, StandIn] = {}

    def connect(account: Any, ask: Any) -> StandIn:
        clusters[account.pk] = StandIn(start, account.username)
        return clusters[account.pk]

    def noted_begin(cycle: Any, row: Any) -> None:
        begin(cycle, row)
        if row.due_at:
            _note("lag", time.time() - row.due_at.timestamp(), row.account.username)

    def noted_release(cycle: Any) -> bool:
        if cluster := clusters.get(cycle.account.pk):
            while cluster.fetched:
                experiment, written_at = cluster.fetched.pop()
                _note(f"delay{experiment}", time.time() - written_at, cycle.account.username)
        return release(cycle)

    with (
        mock.patch.object(logins, "_connect", connect),
        mock.patch.object(lease.Cycle, "__init__", noted_begin),
        mock.patch.object(lease, "release", noted_release),
    ):
        background.run_workers(processes)


if __name__ == "__main__":
    main(float(sys.argv[1]), int(sys.argv[2]) or None)
