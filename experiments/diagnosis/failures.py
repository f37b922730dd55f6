"""What ended a run."""

import re
import signal
from collections.abc import Iterator

from experiments.diagnosis.causes import HOST_MEMORY, MISSING_MODULE, Cause, cause_of
from experiments.diagnosis.errors import MAX_LINE, Error, Weight, worst_error
from experiments.diagnosis.evidence import Evidence, Finding, RankEvidence

# After these, errors in a log come from being killed.
_ENDED_FROM_OUTSIDE = ("walltime", "cancelled", "stopped")
_CAUSE_OF_REASON = {"memory": HOST_MEMORY, "module": MISSING_MODULE}
_TIME_LIMIT = re.compile(r"DUE TO TIME LIMIT|job killed: walltime|exceeded hard wallclock time")
_OOM_KILL = re.compile(r"Detected \d+ oom[-_]kill")
_MAX_SUSPECTS = 64
_READ_THE_LOG = "Read the end of that log: the lines before the error show where it happened."


def cause_of_death(evidence: Evidence) -> Finding | None:
    """The first real error across ranks, by its own name if it is of a known kind."""
    if evidence.succeeded or evidence.reason in _ENDED_FROM_OUTSIDE or walltime(evidence):
        return None
    errors = list(_errors(evidence))
    if known := _CAUSE_OF_REASON.get(evidence.reason) or _killed_for_memory(evidence):
        proof = next((error for error in errors if cause_of(error.line) is known), None)
        quoted = _quote(proof, evidence) if proof else evidence.message or known.title
        return Finding(known.code, known.title, quoted, known.advice, proof and proof.rank)
    # Between ranks, a crash is as real as an exception: the first to fail decides.
    error = max(errors, key=lambda error: min(error.weight, Weight.SIGNAL), default=None)
    if (error is None or error.weight is Weight.ECHO) and (wordless := _wordless(evidence)):
        return wordless
    if error is None:
        return None
    if cause := cause_of(error.line):
        return Finding(cause.code, cause.title, _quote(error, evidence), cause.advice, error.rank)
    several = evidence.expected_ranks > 1 and error.rank is not None
    real = error.weight is not Weight.ECHO
    title = f"Rank {error.rank} failed first" if several and real else "The program failed"
    return Finding("error", title, _quote(error, evidence), _READ_THE_LOG, error.rank)


def walltime(evidence: Evidence) -> Finding | None:
    if evidence.succeeded or not evidence.finished:
        return None
    # A packed job's log also tells of a limit that came after this run had failed by itself.
    unexplained = evidence.reason in ("walltime", "signal", "lost")
    lines = evidence.job_log.splitlines() if unexplained else []
    notice = next((line.strip()[:MAX_LINE] for line in lines if _TIME_LIMIT.search(line)), None)
    if evidence.reason != "walltime" and not notice:
        return None
    return Finding(
        "walltime",
        "The walltime ran out",
        notice or evidence.message or "The scheduler ended the job at its time limit.",
        "Ask for more in resources.walltime, or save checkpoints and set `continuation`.",
    )


def _killed_for_memory(evidence: Evidence) -> Cause | None:
    """Slurm notes in the job's log when the kernel has killed one of its processes."""
    killed = any(rank.exit_code == 128 + signal.SIGKILL for rank in evidence.ranks)
    return HOST_MEMORY if killed and _OOM_KILL.search(evidence.job_log) else None


def _suspects(evidence: Evidence) -> list[RankEvidence]:
    """The ranks that failed or vanished, in the order in which they probably did."""
    ranks = [
        r for r in evidence.ranks if r.exit_code or (evidence.finished and r.exit_code is None)
    ]
    return sorted(
        ranks,
        key=lambda r: (
            r.rank != evidence.first_failed_rank,
            not r.exit_code,
            r.last_output_at or 0,
        ),
    )[:_MAX_SUSPECTS]


def _errors(evidence: Evidence) -> Iterator[Error]:
    for rank in _suspects(evidence):
        if error := worst_error(rank.tail or rank.head):
            yield error._replace(rank=rank.rank if error.rank is None else error.rank)
    if evidence.finished and (error := worst_error(evidence.job_log)):
        yield error


def _quote(error: Error, evidence: Evidence) -> str:
    return f"{'Job log' if error.rank is None else evidence.name_of(error.rank)}: {error.line}"


def _wordless(evidence: Evidence) -> Finding | None:
    """A rank that was killed or exited without a word, which is what the others echo."""
    for rank in _suspects(evidence):
        if not rank.exit_code or worst_error(rank.tail or rank.head):
            continue
        number = rank.exit_code - 128
        if number == signal.SIGTERM or (number < 0 and evidence.expected_ranks == 1):
            continue  # the launcher's clearing up, or nothing that the exit code does not say
        how = f"exited with code {rank.exit_code}"
        if number in signal.valid_signals():
            how += f" (signal {number}, {signal.strsignal(number)})"
        advice = "Read the end of its log and the job's log."
        if number == signal.SIGKILL:
            advice = "The kernel does this when memory runs out: try more in resources.memory."
        proof = f"{evidence.name_of(rank.rank)} {how}, and printed no error."
        return Finding(
            "error", f"Rank {rank.rank} died without a message", proof, advice, rank.rank
        )
    return None
