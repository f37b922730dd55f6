"""Apply what a job wrote in its journal. `remote/job.sh` gives the format."""

import re
from datetime import datetime

from django.utils import timezone

from clusters.shell import decode_output
from experiments import masking
from experiments.engine import clocks, job_updates, retry_policy, timing
from experiments.engine.ingest import discovery
from experiments.models import Attempt, Job
from experiments.models.states import JobPhase, RunState

_TIME = rf"(?P<time>{clocks.TIME})"
_TASK = r"(?P<run>\d{1,7}) (?P<attempt>\d{1,4})"
_LINES = {
    kind: re.compile(f"{kind} {rest}", re.ASCII)
    for kind, rest in {
        "start": rf"{_TIME} (?P<id>\S{{1,200}})",
        "alive": _TIME,
        "begin": rf"{_TASK} {_TIME} ?(?P<hosts>.*)",
        "rank": rf"{_TASK} (?P<rank>\d{{1,7}}) (?P<code>\d{{1,3}})",
        "file": rf"{_TASK} (?P<size>\d{{1,15}}) (?P<path>.+)",
        "end": rf"{_TASK} {_TIME} (?P<code>\d{{1,3}}) (?P<signal>-|[A-Z0-9]{{1,8}}) "
        r"(?P<rank>-|\d{1,7}) (?P<failure>-|[a-z]{1,10}) ?(?P<detail>.*)",
        "close": rf"{_TIME} (?P<signal>-|[A-Z0-9]{{1,8}})",
    }.items()
}
MAX_REQUEUES = 100  # that the portal may have missed between two reads


def apply(job: Job, data: bytes) -> None:
    """`data` is whole lines. One that a full disk has garbled is passed over."""
    attempts: dict[tuple[int, int], Attempt | None] = {}
    files: dict[Attempt, dict[str, discovery.FoundFile]] = {}
    was_requeued = False
    for written in decode_output(data).split("\n"):
        line = written.rpartition("\x1e")[2]  # after what is left of a torn one
        kind = line.partition(" ")[0]
        if kind not in _LINES or not (found := _LINES[kind].fullmatch(line)):
            continue
        if kind == "start":
            was_requeued |= job.started_at is not None
            _start(job, found)
            attempts.clear()
        elif kind == "alive":
            if not job.ended_at:  # a poll may have taken the next life's heartbeat for this one's
                job.charge_until(_moment(found))
        elif kind == "close":
            _close(job, found)
        else:
            key = int(found["run"]), int(found["attempt"])
            if attempts.get(key) is None:
                attempts[key] = _attempt(job, *key, begins=kind == "begin")
            if (attempt := attempts[key]) is None:
                continue
            if kind in ("begin", "end"):
                job.charge_if_later(_moment(found))
            if kind == "begin":
                if job.experiment.spec.script:  # which may leave their number to the scheduler
                    job.nodes = len(found["hosts"].split()) or job.nodes
                _begin(attempt, _moment(found), found["hosts"].split())
            elif kind == "rank":
                attempt.rank_exits[found["rank"]] = int(found["code"])
                attempt.save(update_fields=["rank_exits"])
            elif kind == "file":
                files.setdefault(attempt, {})[found["path"]] = discovery.FoundFile(
                    int(found["size"])
                )
            else:
                _end(attempt, found)
    for attempt, listed in files.items():
        discovery.discover(attempt, listed, final=True)
    job.charge_if_later(job.alive_at)
    job.save()
    if was_requeued:
        retry_policy.enforce_requeue_limit(job)


def _moment(found: re.Match[str]) -> datetime:
    return clocks.moment(found["time"])


def _start(job: Job, found: re.Match[str]) -> None:
    # PBS may write an id with more or less of its server's name than qsub printed.
    same = found["id"].partition(".")[0] == job.scheduler_id.partition(".")[0]
    if job.phase != JobPhase.ACCEPTED or not same:
        job_updates.accept(job, found["id"], "Known from its own journal.")
    if job.started_at:
        if job.has_left:  # what the scheduler said may be of the life before, so ask again
            job.state = job.cause = ""
            job.exit_code = job.left_at = job.checked_at = None
        job.charge_until(min(job.counted_to or job.started_at, _moment(found)))
        job_updates.requeue(job)
    job.started_at = job.counted_to = _moment(found)
    job.seen_at = timezone.now()


def _close(job: Job, found: re.Match[str]) -> None:
    if job.started_at:  # or else this ends a life that the scheduler has already requeued
        job.ended_at, job.signal = _moment(found), found["signal"].strip("-")
        job.charge_until(job.ended_at)


def _attempt(job: Job, run: int, number: int, *, begins: bool) -> Attempt | None:
    known = job.attempts.filter(run__number=run, number__lte=number).select_related("run").last()
    if known is None or known.number == number:
        return known
    if not (begins and known.is_open and number - known.number <= MAX_REQUEUES):
        return None
    while known.number < number:
        known = job_updates.start_next_attempt(known, "The scheduler requeued the job.")
    return known


def _begin(attempt: Attempt, moment: datetime, hosts: list[str]) -> None:
    attempt.started_at, attempt.hosts = moment, hosts
    attempt.seen_at = attempt.scan_at = timezone.now()
    attempt.end_seen_at = None
    attempt.save(update_fields=["started_at", "hosts", "seen_at", "scan_at", "end_seen_at"])
    if not attempt.is_open:
        job_updates.request_final_read(attempt)
        return
    timing.record_start(attempt)
    where = ", ".join(hosts[:4]) + (" and more" if len(hosts) > 4 else "")
    attempt.run.move(RunState.RUNNING, "", f"Started on {where}." if where else "")


def _end(attempt: Attempt, found: re.Match[str]) -> None:
    if attempt.started_at is None:  # that line was garbled
        _begin(attempt, _moment(found), [])
    now = timezone.now()
    Attempt.objects.filter(pk=attempt.pk).update(
        ended_at=_moment(found),
        end_seen_at=now,
        scan_at=now,
        exit_code=int(found["code"]),
        signal=found["signal"].strip("-"),
        failed_rank=None if found["rank"] == "-" else int(found["rank"]),
        failure=found["failure"].strip("-"),
        failure_detail=masking.message(found["detail"], attempt.job.experiment),
    )
    timing.update_time_spent(attempt.run)
