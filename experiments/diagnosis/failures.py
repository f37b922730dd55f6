"""Rules that say what ended a run."""

import re
import signal
from collections.abc import Iterator
from dataclasses import replace

from experiments.diagnosis.causes import (
    HOST_MEMORY,
    KILLED,
    MISSING_MODULE,
    SEGFAULT,
    KnownCause,
    cause_of,
)
from experiments.diagnosis.errors import ending_error, first_error, root_error
from experiments.diagnosis.evidence import RankEvidence, RunEvidence, RunFinding
from experiments.diagnosis.scanning import MAX_LINE, LogError, last_output
from experiments.diagnosis.severity import SECONDARY, Severity

# After these, errors in a log come from being killed.
_ENDED_FROM_OUTSIDE = ("walltime", "cancelled", "stopped")
_CAUSE_OF_REASON = {"memory": HOST_MEMORY, "module": MISSING_MODULE}
_CAUSE_OF_SIGNAL: dict[int, KnownCause] = {signal.SIGKILL: KILLED, signal.SIGSEGV: SEGFAULT}
_TIME_LIMIT = re.compile(r"DUE TO TIME LIMIT|job killed: walltime|exceeded hard wallclock time")
_OOM_KILL = re.compile(r"Detected \d+ oom[-_]kill")
_MAX_RANKS_READ = 64
_LAST_LINES_QUOTED = 3
_READ_THE_LOG = "Read the end of that log: the lines before the error show where it happened."


def root_cause(evidence: RunEvidence) -> RunFinding | None:
    """The first real error across ranks, by its own name if it is of a known kind."""
    if evidence.succeeded or evidence.reason in _ENDED_FROM_OUTSIDE or walltime(evidence):
        return None
    errors = list(_errors(evidence))
    if known := _CAUSE_OF_REASON.get(evidence.reason) or _killed_for_memory(evidence):
        match = next((error for error in errors if cause_of(error.line) is known), None)
        quoted = _quote(match, evidence) if match else evidence.message or known.title
        return RunFinding(
            known.code, known.title, quoted, known.advice, match.rank if match else None
        )
    error = max(errors, key=_priority_among_ranks, default=None)
    if (error is None or error.severity in SECONDARY) and (silent := _silent_exit(evidence)):
        return silent
    if error is None or error.severity <= Severity.ABORT:
        return _unrecognised_failure(evidence, error)
    quoted = _quote(error, evidence)
    if cause := cause_of(error.line):
        return RunFinding(cause.code, cause.title, quoted, cause.advice, error.rank)
    several = evidence.expected_ranks > 1 and error.rank is not None
    is_first = several and error.severity not in SECONDARY
    title = f"Rank {error.rank} failed first" if is_first else "The program failed"
    return RunFinding("error", title, quoted, _READ_THE_LOG, error.rank)


def error_despite_success(evidence: RunEvidence) -> RunFinding | None:
    if not evidence.succeeded:
        return None
    errors = (
        _of_rank(error, rank)
        for rank in evidence.ranks[:_MAX_RANKS_READ]
        if (error := ending_error(rank.tail))
    )
    if (error := max(errors, key=_priority_among_ranks, default=None)) is None:
        return None
    cause = cause_of(error.line)
    return RunFinding(
        "error_in_log",
        "The run exited with code 0, but its log ends in an error",
        _quote(error, evidence),
        "Its results may be incomplete: the script, or one that wraps it, did not pass the "
        f"failure on. {cause.advice if cause else _READ_THE_LOG}",
        error.rank,
    )


def walltime(evidence: RunEvidence) -> RunFinding | None:
    if evidence.succeeded or not evidence.finished:
        return None
    # A packed job's log also reports a limit that came after this run had failed by itself.
    unexplained = evidence.reason in ("walltime", "signal", "lost")
    lines = evidence.job_log.splitlines() if unexplained else []
    notice = next((line.strip()[:MAX_LINE] for line in lines if _TIME_LIMIT.search(line)), None)
    if evidence.reason != "walltime" and not notice:
        return None
    return RunFinding(
        "walltime",
        "The walltime ran out",
        notice or evidence.message or "The scheduler ended the job at its time limit.",
        "Raise the Walltime, or save checkpoints and switch on Continuation.",
    )


def _priority_among_ranks(error: LogError) -> tuple[bool, Severity]:
    """A crash counts as much as an exception, so that the first rank to fail decides."""
    return error.severity not in SECONDARY, min(error.severity, Severity.SIGNAL)


def _killed_for_memory(evidence: RunEvidence) -> KnownCause | None:
    """Slurm notes in the job's log when the kernel has killed one of its processes."""
    if not _OOM_KILL.search(evidence.job_log):
        return None
    killed = any(
        rank.exit_code == 128 + signal.SIGKILL or cause_of(first_error(rank.tail) or "") is KILLED
        for rank in _failed_ranks(evidence)
    )
    return HOST_MEMORY if killed else None


def _failed_ranks(evidence: RunEvidence) -> list[RankEvidence]:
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
    )[:_MAX_RANKS_READ]


def _errors(evidence: RunEvidence) -> Iterator[LogError]:
    for rank in _failed_ranks(evidence):
        if error := root_error(rank.tail or rank.head):
            yield _of_rank(error, rank)
    if evidence.finished and (error := root_error(evidence.job_log)):
        yield error


def _of_rank(error: LogError, rank: RankEvidence) -> LogError:
    return replace(error, rank=rank.rank) if error.rank is None else error


def _quote(error: LogError, evidence: RunEvidence) -> str:
    source = "Job log" if error.rank is None else evidence.name_of(error.rank)
    return f"{source}: {error.line}" + (f"\nIt led to: {error.led_to}" if error.led_to else "")


def _unrecognised_failure(evidence: RunEvidence, error: LogError | None) -> RunFinding | None:
    """With no error but a launcher's, the last output may hold the program's own message."""
    rank = next((it for it in _failed_ranks(evidence) if it.exit_code), None)
    quoted = [_quote(error, evidence)] if error else []
    if rank and (lines := last_output(rank.tail, _LAST_LINES_QUOTED)):
        quoted = [f"{evidence.name_of(rank.rank)} last printed:", *lines, *quoted]
    elif error is None:
        return None
    number = error.rank if error else rank.rank if rank else None
    return RunFinding("error", "The program failed", "\n".join(quoted), _READ_THE_LOG, number)


def _silent_exit(evidence: RunEvidence) -> RunFinding | None:
    """A rank that was killed or exited with no message, which the other ranks' errors follow."""
    for rank in _failed_ranks(evidence):
        if not rank.exit_code or root_error(rank.tail or rank.head):
            continue
        number = rank.exit_code - 128
        if number == signal.SIGTERM or (number < 0 and evidence.expected_ranks == 1):
            continue  # the launcher stopped it, or the exit code already says all that is known
        how = f"exited with code {rank.exit_code}"
        if number in signal.valid_signals():
            how += f" (signal {number}, {signal.strsignal(number)})"
        cause = _CAUSE_OF_SIGNAL.get(number)
        return RunFinding(
            "error",
            f"Rank {rank.rank} died without a message",
            f"{evidence.name_of(rank.rank)} {how}, and printed no error.",
            cause.advice if cause else "Read the end of its log and the job's log.",
            rank.rank,
        )
    return None
