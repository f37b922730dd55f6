"""Which of a run's logs its page opens, and the list to choose another from.

A run may have a thousand, so they are read as plain rows and listed without a template's loop.
"""

from collections.abc import Sequence
from html import escape
from typing import NamedTuple

from django.utils.safestring import SafeString

from experiments.files.logs import STDERR, of_run
from experiments.models import Attempt, Run, Stream

_ORDER: dict[str, int] = {Stream.Kind.LOG: 0, Stream.Kind.LAUNCH_LOG: 1, Stream.Kind.JOB_LOG: 2}
_TITLES: dict[str, str] = {
    Stream.Kind.LAUNCH_LOG: "Set-up and launcher",
    Stream.Kind.JOB_LOG: "Scheduler's log",
}


class LogRow(NamedTuple):
    pk: int
    kind: str
    rank: int | None
    host: str
    path: str
    origin: str
    stored: int
    attempt_id: int | None
    job_id: int


def in_order(run: Run) -> list[LogRow]:
    rows = map(LogRow._make, of_run(run).prefetch_related(None).values_list(*LogRow._fields))
    return sorted(rows, key=lambda it: (_ORDER[it.kind], it.rank or 0, it.pk))


def by_rank(logs: Sequence[LogRow], attempt: Attempt) -> dict[int | None, int]:
    return {it.rank: it.pk for it in _of_attempt(logs, attempt) if it.rank is not None}


def choose(
    logs: Sequence[LogRow], asked: str, attempt: Attempt | None, rank_at_fault: int | None
) -> Stream | None:
    """The one asked for; else that of the rank at fault; else the first that has some text."""
    found = [it for it in logs if str(it.pk) == asked] if asked else []
    if attempt and not found:
        rank = attempt.failed_rank if rank_at_fault is None else rank_at_fault
        own = _of_attempt(logs, attempt)
        at_fault = [it for it in own if rank is not None and it.rank == rank]
        at_fault.sort(key=lambda it: not (it.origin == STDERR and it.stored))
        found = [*at_fault, *(it for it in own if it.stored), *own, *logs[-1:]]
    return Stream.objects.filter(pk=found[0].pk).first() if found else None


def options(
    logs: Sequence[LogRow], attempts: Sequence[Attempt], chosen: Stream | None
) -> list[tuple[Attempt, SafeString]]:
    """For each attempt, the latest first, its logs as <option> elements."""
    selected, groups = chosen and chosen.pk, []
    for attempt in reversed(attempts):
        suffix, by_hand = f", {attempt}" * (len(attempts) > 1), not attempt.job.has_journal
        each = (
            f'<option id="log-{attempt.number}-{it.pk}" value="{it.pk}"'
            f"{' selected' * (it.pk == selected)}>{escape(_title(it, by_hand))}{suffix}</option>"
            for it in _of_attempt(logs, attempt)
        )
        groups.append((attempt, SafeString("".join(each))))
    return groups


def full_title(log: Stream) -> str:
    title = _title(log, not log.job.has_journal)
    return f"{title}, {log.attempt}" if log.attempt and log.attempt.number > 1 else title


def _of_attempt(logs: Sequence[LogRow], attempt: Attempt) -> list[LogRow]:
    own, job = attempt.pk, attempt.job_id
    return [it for it in logs if it.attempt_id == own or (not it.attempt_id and it.job_id == job)]


def _title(log: LogRow | Stream, by_hand: bool) -> str:
    if log.kind in _TITLES:
        return _TITLES[log.kind]
    return log.path.rpartition("/")[2] if by_hand else f"Rank {log.rank} on {log.host}"
