"""The checks' experiments: submitting and following them, and removing them afterwards."""

import logging
import time
from collections.abc import Iterator
from typing import TYPE_CHECKING

from qboard import polling
from qboard.certification.checks import STARTED, Check
from qboard.certification.results import FAILED, Result
from qboard.certification.settings import Settings
from qboard.connection import Json
from qboard.errors import PortalError

if TYPE_CHECKING:
    from qboard.client import Client

CLEANING_SECONDS = 300  # for cancelled jobs to end, and the files to be removed

# A run waits for these until a person acts.
_SIGN_IN = "Run `qboard accounts test CLUSTER`, which signs in and says what is wrong."
_STUCK = {
    **dict.fromkeys(("login_refused", "host_key", "needs_sign_in"), _SIGN_IN),
    "workdir": "Free some space, or choose another directory with "
    "`qboard accounts set CLUSTER --workdir DIR`.",
}
_TOO_SLOW = "Choose a queue with a shorter wait with --queue, or allow more time with --timeout."

log = logging.getLogger("qboard")


class Experiments:
    def __init__(self, client: "Client", settings: Settings, timeout: float) -> None:
        self.client, self.settings = client, settings
        self._deadline = time.monotonic() + timeout
        self._submitted: list[int] = []
        self._unjudged: dict[int, Check] = {}
        self._cancelled: set[int] = set()
        self._unreachable: set[int] = set()  # nothing of theirs got to the cluster

    def submit(self, check: Check) -> None:
        document = self.settings.document(check.name, *check.experiment(self.settings))
        pk = self.client.submit(document)["id"]
        self._submitted.append(pk)
        self._unjudged[pk] = check

    def outcomes(self) -> Iterator[tuple[Check, Result, list[Json]]]:
        """Of those submitted so far, each as soon as it is known, with its runs."""
        for found in polling.answers(self._look):
            for pk, result, runs in found:
                yield self._unjudged.pop(pk), result, runs
            if not self._unjudged:
                return

    def clean_up(self, *, keep: bool) -> list[int]:
        """Cancel what is unfinished, and delete all with their files. Gives those that remain."""
        left, deleting = list(self._submitted), set[int]()
        try:
            for pk in left:
                if not self.client.experiment(pk)["finished"]:
                    self.client.cancel(pk)
            for _ in () if keep else polling.ticks(CLEANING_SECONDS):
                left = [pk for pk in left if not self._delete(pk, deleting)]
                if not left:
                    break
        except PortalError as error:
            log.warning("%s", error)
        finally:
            if left:
                log.warning("These experiments remain: %s.", ", ".join(map(str, left)))
        return left

    def _look(self) -> list[tuple[int, Result, list[Json]]]:
        found = []
        for pk, check in self._unjudged.items():
            if self.client.experiment(pk)["finished"]:
                runs = [self._details(run) for run in self.client.runs(pk)]
                found.append((pk, check.judge(self.settings, runs), runs))
            elif result := self._attend(pk, check):
                found.append((pk, result, []))
        return found

    def _attend(self, pk: int, check: Check) -> Result | None:
        """Cancel a run that is there to be cancelled. Gives a result if waiting is of no use."""
        run = next((it for it in self.client.runs(pk) if not it["finished"]), None)
        if run is None:
            return None
        is_late = time.monotonic() > self._deadline
        if run["state"] == "waiting" and (remedy := _STUCK.get(run["reason"])):
            self._note_if_unsent(pk)
            return Result(FAILED, run["message"], remedy)
        if is_late:
            if run["reason"] == "unreachable":
                self._note_if_unsent(pk)
            detail = f"The time ran out while its run was {run['state']}. {run['message']}"
            return Result(FAILED, detail.strip(), _TOO_SLOW)
        is_due = check.is_cancelled and run["state"] == "running" and pk not in self._cancelled
        if is_due and STARTED in self._lines(run):
            self.client.cancel(pk)
            self._cancelled.add(pk)
        return None

    def _note_if_unsent(self, pk: int) -> None:
        if not self._jobs(pk):
            self._unreachable.add(pk)

    def _details(self, run: Json) -> Json:
        metrics = {it["tag"]: it["values"] for it in self._series(run)}
        return self.client.run(run) | {"lines": self._lines(run), "metrics": metrics}

    def _series(self, run: Json) -> list[Json]:
        return list(self.client.request("GET", f"runs/{run['id']}/metrics/")["series"])

    def _lines(self, run: Json) -> list[str]:
        return [line.text for line in self.client.logs(run)]

    def _jobs(self, pk: int) -> list[Json]:
        return list(self.client.request("GET", "jobs/", experiment=pk)["results"])

    def _delete(self, pk: int, deleting: set[int]) -> bool:
        """Take the next step, and say whether it has gone."""
        route = f"experiments/{pk}/"
        if pk in deleting:
            answer = self.client.request("GET", f"{route}deletion/")
            if answer["status"] == "failed":
                raise PortalError(answer["message"])
            return bool(answer["status"] == "deleted")
        is_finished = self.client.experiment(pk)["finished"]
        if not is_finished or any(job["phase"] != "closed" for job in self._jobs(pk)):
            return False
        if pk in self._unreachable:
            self.client.request("DELETE", route)
            return True
        self.client.request("DELETE", route, files="delete")
        deleting.add(pk)
        return False
