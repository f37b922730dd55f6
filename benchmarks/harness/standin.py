"""`python -m benchmarks.harness.standin START` is a worker whose clusters are made up.

From the time START on, each run writes a line to its log and one to its metrics every `PERIOD`.
For each cycle this prints the time, and how many seconds overdue the cycle was.
"""

import os
import re
import sys
import time
import zlib
from collections.abc import Iterable
from typing import Any
from unittest import mock

from benchmarks.harness import pbs
from clusters.transports.base import Output

PERIOD = 50  # so that a tenth have new output in each file interval
ROUND_TRIP = 0.05


def line(path: str, step: int) -> bytes:
    """All of one file's are equally long."""
    if path.endswith(".jsonl"):
        return b'{"step": %8d, "loss": %.6f, "accuracy": 0.5}\n' % (step, 1 / (step + 1))
    return b"Saved the checkpoint of epoch %8d\n" % step


class StandIn:
    def __init__(self, start: float) -> None:
        self._start = start

    def bash(self, stdin: Iterable[bytes], *, login: bool, timeout: float, cap: int) -> Output:
        script, *given = (part.decode() for part in stdin)
        time.sleep(ROUND_TRIP)
        mark = re.findall(r"qboard-[0-9a-f]{32}", script)[0].encode()
        answer = self._answer(script, "".join(given).splitlines())
        return Output(0, *(b"%b<%b>%b:0:" % (mark, it, mark) for it in (answer, b"")))

    def is_alive(self) -> bool:
        return True

    def close(self) -> None:
        """Nothing was opened."""

    def _answer(self, script: str, listing: list[str]) -> bytes:
        if found := re.search(r"^records (\d.*)$", script, re.MULTILINE):
            return "".join(pbs.RECORD % job for job in found[1].split()).encode()
        if re.search(r"^stat_files \d+$", script, re.MULTILINE):
            files = (path for path in listing if not path.endswith("/"))
            return "".join(f"{len(self._content(path))} {path}\n" for path in files).encode()
        if found := re.search(r"^fetch (\w+)$", script, re.MULTILINE):
            return b"".join(
                b"%b%b+" % (self._content(path)[int(offset) :][: int(count)], found[1].encode())
                for offset, count, path in map(str.split, listing)
            )
        raise ValueError(f"The stand-in does not know this command: {script[-300:]}")

    def _content(self, path: str) -> bytes:
        if "@" not in path:
            return b""
        phase = zlib.crc32(path.rpartition(".")[0].encode()) % PERIOD
        steps = int((time.time() - self._start + phase) / PERIOD)
        return b"".join(line(path, step) for step in range(steps))


def main(start: float) -> None:
    from qboard.cli.server import setup_service

    setup_service()
    from clusters.connections import logins
    from clusters.models import Lease
    from experiments.engine import lease
    from portal.server import background

    acquire, output = lease.acquire, os.dup(1)

    def noted(account: Any) -> Any:
        (due_at,) = Lease.objects.filter(account=account).values_list("due_at", flat=True)
        if (cycle := acquire(account)) and due_at:
            os.write(output, b"%f %f\n" % (time.time(), time.time() - due_at.timestamp()))
        return cycle

    with (
        mock.patch.object(logins, "_connect", return_value=StandIn(start)),
        mock.patch.object(lease, "acquire", noted),
    ):
        background.run_worker()


if __name__ == "__main__":
    main(float(sys.argv[1]))
