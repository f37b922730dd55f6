"""A cluster behind a real OpenSSH server, and running jobs whose files a row writes."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from benchmarks.harness import samples
from benchmarks.harness.gauges import until
from tests.services.portal import Portal
from tests.services.sshd import Sshd

FILE_INTERVAL = 1


@dataclass(frozen=True)
class LiveRun:
    portal: Portal
    id: int
    directory: Path

    def append(self, kind: str, data: bytes) -> None:
        """To its `events`, `jsonl` or `log`."""
        if kind == "events":
            path = self.directory / samples.EVENT_FILE
        else:
            (path,) = self.directory.glob(f".qboard/ranks/*.{kind}")
        with path.open("ab") as file:
            file.write(data)

    def count(self) -> int:
        """The points that the API knows of."""
        return sum(one["count"] for one in self.portal.get(self.metrics, points=1)["series"])

    @property
    def metrics(self) -> str:
        return f"runs/{self.id}/metrics/"

    def wait_for(self, count: int) -> None:
        until(lambda: self.count() >= count, f"{count} points", pause=0.1)


class Cluster:
    def __init__(self, portal: Portal, sshd: Sshd) -> None:
        self._portal, self._work = portal, sshd.home / "qboard"

    @staticmethod
    def fields(sshd: Sshd) -> dict[str, Any]:
        return {
            "name": "ssh",
            "scheduler": "direct",
            "slots": 8,
            "host": "127.0.0.1",
            "port": sshd.port,
            "host_keys": "\n".join(sshd.host_keys),
            "workdir": str(sshd.home / "qboard"),
            "file_interval": FILE_INTERVAL,
        }

    @contextmanager
    def run(self) -> Iterator[LiveRun]:
        """It runs until the block ends, and its files go with it."""
        before = set(self._work.glob("*/1/1/alive"))
        command = "touch alive; while [ -e alive ]; do sleep 1; done"
        document = {"name": "benchmark", "cluster": "ssh", "command": command}
        made = self._portal.api.post("experiments/", json=document).raise_for_status().json()
        (alive,) = until(lambda: set(self._work.glob("*/1/1/alive")) - before, "the job")
        try:
            query = {"experiment": made["id"], "state": "running"}
            (run,) = until(lambda: self._portal.get("runs/", **query)["results"], "its start")
            time.sleep(FILE_INTERVAL)  # past the cycles that a start brings on early
            yield LiveRun(self._portal, run["id"], alive.parent)
        finally:
            for path in (*alive.parent.glob("*tfevents*"), *alive.parent.glob(".qboard/ranks/*")):
                path.unlink()
            alive.unlink()
