"""A rule for a run that hangs before its first point, when it has no pace to be judged by."""

import re

from experiments.diagnosis.evidence import RunEvidence, RunFinding
from experiments.diagnosis.pace import STALLED_SECONDS, duration, last_output_times
from experiments.diagnosis.scanning import MAX_LINE

_REPEATS = 5  # of one message about waiting, among the last twice as many lines
_WAITING = re.compile(r"(?i)\b(?:waiting|retry|retrying|trying again|reconnect\w*)\b")


def stuck_before_first_point(evidence: RunEvidence) -> RunFinding | None:
    if evidence.finished or evidence.curves:
        return None
    if not evidence.ranks:
        return _no_rank_started(evidence)
    advice = (
        "It may be waiting for a download, a lock or input. Compute nodes often have no internet "
        "access. If it only works for long without printing, nothing is wrong."
    )
    if evidence.expected_ranks > 1:
        advice = f"The ranks may not reach each other: check their address and network. {advice}"
    running = [rank for rank in evidence.ranks if rank.exit_code is None] or evidence.ranks
    title = "The run may be stuck before its first point"
    quiet = evidence.now - max(last_output_times(evidence).values())
    if quiet >= STALLED_SECONDS:
        quoted = f"Nothing has been written for {duration(quiet)}."
        if lines := _last_lines(running[0].tail):
            quoted += f"\n{evidence.name_of(running[0].rank)} last printed: {lines[-1]}"
        return RunFinding("stalled", title, quoted, advice)
    for rank in running:
        age = evidence.now - rank.started_at
        if age >= STALLED_SECONDS and (line := _repeated_wait(rank.tail)):
            quoted = f"After {duration(age)}, {evidence.name_of(rank.rank)} keeps printing: {line}"
            return RunFinding("stalled", title, quoted, advice, rank.rank)
    return None


def _no_rank_started(evidence: RunEvidence) -> RunFinding | None:
    if evidence.setup_output_at is None:
        return None
    quiet = evidence.now - evidence.setup_output_at
    if quiet < STALLED_SECONDS:
        return None
    quoted = f"No rank has started, and nothing has been written for {duration(quiet)}."
    if lines := _last_lines(evidence.job_log):
        quoted += f"\nJob log: {lines[-1]}"
    advice = "A command under Set-up, or the launcher, may be waiting. Read the job's log."
    return RunFinding("stalled", "The run is stuck before its program starts", quoted, advice)


def _last_lines(log: str) -> list[str]:
    lines = [line.strip()[:MAX_LINE] for line in log.splitlines() if line.strip()]
    return lines[-2 * _REPEATS :]


def _repeated_wait(log: str) -> str | None:
    lines = _last_lines(log)
    if not lines or not _WAITING.search(lines[-1]):
        return None
    shapes = [re.sub(r"\d+", "0", line) for line in lines]
    return lines[-1] if shapes.count(shapes[-1]) >= _REPEATS else None
