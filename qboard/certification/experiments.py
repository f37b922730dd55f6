"""The checks' experiments: submitting and following them, and removing them afterwards."""

import logging
import time
from collections.abc import Iterator
from typing import TYPE_CHECKING

from qboard import polling
from qboard.certification.checks import JOB, STARTED, Check
from qboard.certification.results import FAILED, Result
from qboard.certification.settings import Settings
from qboard.errors import PortalError
from qboard.json_type import Json

if TYPE_CHECKING:
    from qboard.client import Client

CLEANING_SECONDS = 300  # for cancelled jobs to end, and the files to be removed

# The reasons for which a run may wait until a person acts.
_SIGN_IN = "Run `qboard accounts test CLUSTER`, which signs in and says what is wrong."
_STUCK = {
    **dict.fromkeys(("unreachable", "login_refused", "host_key", "needs_sign_in"), _SIGN_IN),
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
        self._unsent: set[int] = set()  # the cluster could not be used, so they have no files there

    @property
    def awaited(self) -> list[str]:
        return [check.name for check in self._unjudged.values()]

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
        states = dict.fromkeys(self._submitted, "ending")
        try:
            for pk in states:
                if not self.client.experiment(pk)["finished"]:
                    log.warning("Cancelling experiment %d.", pk)
                    self.client.cancel(pk)
            for _ in () if keep else polling.ticks(CLEANING_SECONDS):
                for pk, state in states.items():
                    states[pk] = self._delete(pk, state)
                if set(states.values()) <= {"deleted", "failed"}:
                    break
        except PortalError as error:
            log.warning("%s", error)
        finally:
            if left := [pk for pk, state in states.items() if state != "deleted"]:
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
        remedy = _STUCK.get(run["reason"]) if run["state"] == "waiting" else None
        may_pass = run["reason"] == "unreachable" and check is not JOB  # it was reached before
        if remedy and (is_late or not may_pass):
            if not self._jobs(pk):
                self._unsent.add(pk)
            return Result(FAILED, run["message"], remedy)
        if is_late:
            detail = f"The time ran out while its run was {run['state']}. {run['message']}"
            return Result(FAILED, detail.strip(), _TOO_SLOW)
        is_due = check.is_cancelled and run["state"] == "running" and pk not in self._cancelled
        if is_due and STARTED in self._lines(run):
            self.client.cancel(pk)
            self._cancelled.add(pk)
        return None

    def _details(self, run: Json) -> Json:
        metrics = {it["tag"]: it["values"] for it in self._series(run)}
        return self.client.run(run) | {"lines": self._lines(run), "metrics": metrics}

    def _series(self, run: Json) -> list[Json]:
        return list(self.client.request("GET", f"runs/{run['id']}/metrics/")["series"])

    def _lines(self, run: Json) -> list[str]:
        return [line.text for line in self.client.logs(run)]

    def _jobs(self, pk: int) -> list[Json]:
        return list(self.client.request("GET", "jobs/", experiment=pk)["results"])

    def _delete(self, pk: int, state: str) -> str:
        """Take the next step: from `ending` to `deleting`, and on to `deleted` or `failed`."""
        route = f"experiments/{pk}/"
        if state == "deleting":
            answer = self.client.request("GET", f"{route}deletion/")
            if answer["status"] == "failed":
                log.warning("%s", answer["message"])
            return str(answer["status"])
        if state != "ending" or not self.client.experiment(pk)["finished"]:
            return state
        if any(job["phase"] != "closed" for job in self._jobs(pk)):
            return state
        self.client.request("DELETE", route, files="keep" if pk in self._unsent else "delete")
        return "deleted" if pk in self._unsent else "deleting"
