"""What rows share. Each server starts when a row first asks for it."""

import json
import tempfile
from contextlib import ExitStack
from functools import cached_property
from pathlib import Path
from typing import Any

from benchmarks.harness import peers, samples
from benchmarks.harness.cluster import Cluster
from benchmarks.harness.mlflow import MLflow
from tests.services.portal import Portal
from tests.services.sshd import Sshd


class Bench(ExitStack):
    def __init__(self, *, peers: bool) -> None:
        super().__init__()
        self.has_peers = peers
        self.scratch = Path(self.enter_context(tempfile.TemporaryDirectory(prefix="qboard-bench-")))

    @cached_property
    def portal(self) -> Portal:
        """`qboard serve` as it comes, but for a limit on requests that polling stays below."""
        portal = Portal(self.scratch, QBOARD_API_RATE="100000")
        self.callback(portal.stop)
        return portal.start()

    def restart_portal(self) -> None:
        """So that memory which earlier work left to its processes hides no growth."""
        self.portal.stop()
        self.portal.start()

    @cached_property
    def cluster(self) -> Cluster:
        sshd = self.enter_context(Sshd())
        fields = Cluster.fields(sshd)
        sshd.authorize(self.seed("account", fields, sshd.user))
        return Cluster(self.portal, sshd)

    @cached_property
    def mlflow(self) -> MLflow | None:
        if not self.has_peers:
            return None
        peers.install()
        return MLflow(self, self.scratch)

    @cached_property
    def event_file(self) -> bytes:
        return samples.event_file(samples.curves(samples.MILLION))

    def seed(self, function: str, *arguments: object) -> Any:
        """Call a function of `seeds` in a process that has the portal's database."""
        call = f"seeds.{function}(*{arguments!r})"
        code = f"import json; from benchmarks.harness import seeds; print(json.dumps({call}))"
        return json.loads(self.portal.python(code))
