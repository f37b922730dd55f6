"""Read the cluster's clock, and detect jumps of the portal's.

The portal's clock may be set forwards or back at any time, and may differ from the cluster's. So
durations and costs come from the cluster's clock. The portal's clock only times the portal's output
waits, and those restart after a jump.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from time import monotonic

from django.db.models import QuerySet
from django.utils import timezone

from clusters.models import Account, Lease
from clusters.models.work import CLOCK_TOLERANCE
from clusters.shell import join
from experiments.models import Attempt, Job, Stream
from experiments.models.states import JobPhase

TIME = r"\d{9,10}(?:\.\d+)?"  # Unix time, as a job writes it
MAX_HEARTBEAT_AGE = timedelta(seconds=30)  # a running job writes one at least every 10 s
_MARK = "qboard-clocks"


@dataclass(frozen=True)
class ClusterTimes:
    now: datetime | None  # on the login node
    heartbeats: dict[int, datetime]  # by job
    read_at: datetime = field(default_factory=timezone.now)  # by the portal's clock

    def alive_at(self, job: Job, *, is_running: bool) -> datetime | None:
        """The latest time at which the job is known to have run."""
        beat = self.heartbeats.get(job.pk)
        if is_running and self.now and (beat is None or abs(self.now - beat) < MAX_HEARTBEAT_AGE):
            return self.now
        return beat


def moment(text: str) -> datetime:
    return datetime.fromtimestamp(float(text), UTC)


def with_times(command: str, jobs: Sequence[Job]) -> str:
    """Extend a command so that it also prints the cluster's time and the jobs' heartbeats."""
    files = join(f"{job.directory}/alive" for job in jobs)
    return (
        f"(\n{command}\n)\ncode=$?\nprintf '{_MARK} %s' \"$(date +%s.%N)\"\n"
        f"for file in {files}; do\n"
        '  beat=; { [[ -f $file ]] && read -rn 30 beat _ <"$file"; } 2>/dev/null\n'
        "  printf ' %s' \"${beat:--}\"\n"
        'done\nexit "$code"'
    )


def split_times(stdout: bytes, jobs: Sequence[Job]) -> tuple[bytes, ClusterTimes]:
    """Separate a command's own output from what `with_times` added."""
    output, mark, rest = stdout.rpartition(f"{_MARK} ".encode())
    if not mark:
        return stdout, ClusterTimes(None, {})
    words = rest.decode(errors="replace").split(" ")
    now, *beats = (moment(it) if re.fullmatch(TIME, it, re.ASCII) else None for it in words)
    return output, ClusterTimes(now, {j.pk: it for j, it in zip(jobs, beats, strict=False) if it})


def origin() -> float:
    """The portal's time at which the monotonic clock read zero. It changes only with a jump."""
    return timezone.now().timestamp() - monotonic()


def has_jumped(earlier_origin: float) -> bool:
    return abs(origin() - earlier_origin) > CLOCK_TOLERANCE.total_seconds()


def restart_waits(account: Account) -> None:
    """After a jump, how long a wait has lasted is unknown: make delays due, restart time-outs."""
    now = timezone.now()
    jobs = Job.objects.filter(experiment__account=account).exclude(phase=JobPhase.CLOSED)
    Lease.objects.filter(account=account).update(polled_at=None, clock_origin=origin())
    jobs.update(checked_at=None, asked_at=now, history_asked_at=now)
    _reset(jobs, now, "retry_at", "left_at", "seen_at", "cancel_sent_at")
    _reset(jobs.filter(phase=JobPhase.UNKNOWN), now, "sent_at")
    attempts = Attempt.objects.filter(job__in=jobs)
    _reset(attempts, now, "seen_at", "end_seen_at", "scan_at", "scanned_at")
    streams = Stream.objects.filter(job__in=jobs, is_done=False)
    _reset(streams, now, "found_at", "grew_at", "tried_at")


def _reset(
    rows: QuerySet[Job] | QuerySet[Attempt] | QuerySet[Stream], now: datetime, *fields: str
) -> None:
    for name in fields:
        rows.exclude(**{name: None}).update(**{name: now})
