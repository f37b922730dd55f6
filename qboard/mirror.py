"""Keeping the event files of a run or an experiment up to date."""

import threading
from pathlib import Path

from qboard import polling
from qboard.connection import Connection
from qboard.errors import PortalError, Unavailable
from qboard.json_type import Json

INTERVAL = 2.0

_writers: dict[Path, "Logdir"] = {}


class Mirror:
    def __init__(self, api: Connection, subject: Json, directory: Path) -> None:
        """`subject` is the record of a run or of an experiment."""
        from qboard.logdir import EventFiles  # loads TensorBoard

        self.api, self.pk, self.whole = api, subject["id"], "experiment" not in subject
        self.kind = "experiment" if self.whole else "run"
        experiment = subject if self.whole else api.get(f"experiments/{subject['experiment']}/")
        # Ids alone repeat between portals, and a portal's address may change.
        name = f"{self.kind} {self.pk} of {experiment['created_at']}"
        self.files = EventFiles(api, directory, name)
        self.complete: dict[int, str] = {}

    def update(self) -> bool:
        """Whether it had ended. That is asked first, so that the last points are not missed."""
        state = self.api.get(f"{self.kind}s/{self.pk}/")
        try:
            for run in self.api.rows("runs/", experiment=self.pk) if self.whole else [state]:
                ended = run["finished_at"]
                if self.whole and (
                    (ended and self.complete.get(run["id"]) == ended)
                    or (run["state"] in ("waiting", "queued") and not run["started_at"])
                ):
                    continue
                label = run["label"].replace("/", "_")
                self.files.update(run["id"], f"{run['number']}-{label}/" if self.whole else "")
                self.complete[run["id"]] = ended
        finally:
            self.files.save()
        return bool(state["finished"])


class Logdir:
    """A directory of event files that a thread keeps up to date. It can be used as its path."""

    def __init__(self, api: Connection, subject: Json, directory: Path) -> None:
        self.path = directory.resolve()
        if earlier := _writers.get(self.path):  # a notebook's cell is run again
            earlier.stop()
        self._mirror = Mirror(api, subject, self.path)
        self._stopping = threading.Event()
        self._error: Exception | None = None
        has_ended = self._mirror.update()
        self._thread = threading.Thread(target=self._follow, args=[has_ended], daemon=True)
        _writers[self.path] = self
        self._thread.start()

    def __fspath__(self) -> str:
        return str(self.path)

    __str__ = __fspath__

    def __repr__(self) -> str:
        return f"<Logdir {self.path}, {'following' if self._thread.is_alive() else 'stopped'}>"

    def wait(self, timeout: float | None = None) -> None:
        """Return once the last point is written. Raises what ended the thread, or TimeoutError."""
        self._thread.join(timeout)
        if self._thread.is_alive():
            raise TimeoutError(f"{self.path} is still growing after {timeout:g} s.")
        if self._error:
            raise self._error

    def stop(self) -> None:
        """Write no more. The files stay."""
        self._stopping.set()
        self._thread.join()

    def _follow(self, has_ended: bool) -> None:
        try:
            while not (has_ended or self._stopping.wait(INTERVAL)):
                has_ended = self._update()
        except Exception as error:
            self._error = error
            is_known = isinstance(error, PortalError | OSError)
            message = "%s is no longer kept up to date: %s"
            polling.log.warning(message, self.path, error, exc_info=not is_known)
        finally:
            _writers.pop(self.path, None)

    def _update(self) -> bool:
        try:
            return self._mirror.update()
        except Unavailable:  # no timeout: a laptop may be offline overnight
            return False
