"""Submitting examples, writing into a run's files while it lasts, and reading its curves."""

from pathlib import Path

import numpy as np
from django.utils import timezone

from clusters.connections.workers import wake
from experiments import spec
from experiments.files import logs as log_files
from experiments.metrics import store
from experiments.models import Stream
from experiments.readers.events import FILE_HEADER, scalar_events
from experiments.readers.points import POINT
from tests.cast import turn

EXAMPLES = Path(__file__).parents[3] / "examples"


def submit_example(submit, name, params=None, **changes):
    document = spec.load(EXAMPLES / name / "experiment.yaml")
    files = {
        file.name: file.read_text() for file in Path(document.pop("code")["upload"]).glob("*.py")
    }
    document["params"] = document.get("params", {}) | (params or {})
    return submit(files=files, **document | changes)


def curves(run):
    """The (step, value) pairs that a run shows, by source and tag."""
    shown = list(store.visible([run.pk]))
    found = {(one.source, one.tag): pairs(one) for one in shown}
    assert len(found) == len(shown), f"A source has one tag twice: {shown}"
    return found


def pairs(series):
    return [(step, value) for step, _, value in store.read(series).tolist()]


def event_file(**tags):
    """The bytes of an event file with these (step, value) pairs for each tag."""
    return FILE_HEADER + b"".join(
        scalar_events(tag, np.array([(step, 1.7e9 + step, value) for step, value in rows], POINT))
        for tag, rows in tags.items()
    )


class LiveRun:
    """A real job whose ranks wait, so that the test decides what their files hold at each poll."""

    def __init__(self, submit, drive, ranks=1, files=None, first="true", **keys):
        self.drive = drive
        wait = f'{first}; until [ -e "$QBOARD_RUN_DIR/over" ]; do sleep 0.1; done'
        self.run = submit(wait, files, resources={"ranks_per_node": ranks}, **keys).runs.get()
        self._streams = Stream.objects.filter(attempt__run=self.run)
        gathered = min(ranks, log_files.MAX_RANKS)
        drive(lambda: self._streams.filter(kind="lines").count() == gathered)
        self.directory = Path(self.run.attempts.get().directory)
        self.host = self.stream("log").host

    def stream(self, kind, rank=0):
        return self._streams.get(kind=kind, rank=rank)

    def path(self, kind, rank=0):
        return Path(self.stream(kind, rank).remote_path)

    def append(self, path, data):
        path = self.directory / path
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("ab") as file:
            file.write(data.encode() if isinstance(data, str) else data)

    def poll(self):
        self.run.attempts.update(scan_at=timezone.now())
        wake(self.run.experiment.account_id)
        turn()
        self.run.refresh_from_db()
        return self.run

    def finish(self):
        (self.directory / "over").touch()
        self.drive()
        self.run.refresh_from_db()
        return self.run
