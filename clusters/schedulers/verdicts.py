"""Decides from a submit command's output whether a job was created."""

import re
from dataclasses import dataclass

from clusters.schedulers.base import Submission, Verdict
from clusters.shell import Result

_NOT_STARTED = (126, 127)  # bash could not run the command


@dataclass(frozen=True)
class SubmitPhrases:
    """Regular expressions for what one scheduler says. The last three ignore case."""

    job_id: str  # a whole line of stdout; group 1 is the id, and a group `cluster` may follow
    unsure: str  # the request may have arrived
    deferred: str
    refused: str

    def classify_submission(self, exit_code: int, stdout: bytes, stderr: bytes) -> Submission:
        """Anything unfamiliar is unknown: a wrong "no job exists" would run the work twice."""
        said = Result(exit_code, stdout, stderr).error_text
        lines = stdout.decode(errors="replace").splitlines()
        answers = [found for line in lines if (found := re.fullmatch(self.job_id, line.strip()))]
        ids = {found[1] for found in answers}
        if exit_code == 0 and len(ids) == 1:
            cluster = max(found.groupdict().get("cluster") or "" for found in answers)
            return Submission(Verdict.ACCEPTED, ids.pop(), said if stderr.strip() else "", cluster)
        if exit_code == 0 or ids:
            return Submission(Verdict.UNKNOWN, message=said)
        if exit_code in _NOT_STARTED:
            return Submission(Verdict.REFUSED, message=said)
        text = (stdout + stderr).decode(errors="replace")
        killed = 128 < exit_code < 255 or exit_code < 0
        if killed or re.search(self.unsure, text, re.IGNORECASE):
            return Submission(Verdict.UNKNOWN, message=said)
        for verdict, phrase in ((Verdict.DEFERRED, self.deferred), (Verdict.REFUSED, self.refused)):
            if re.search(phrase, text, re.IGNORECASE | re.MULTILINE):
                return Submission(verdict, message=said)
        return Submission(Verdict.UNKNOWN, message=said)
