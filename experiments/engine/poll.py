"""Ask the scheduler one question about all of an account's jobs. A failed poll is no news."""

from collections import defaultdict
from collections.abc import Callable
from datetime import datetime, timedelta

from django.db.models import F, Q
from django.utils import timezone

from clusters.errors import CommandInterrupted
from clusters.models import Cluster, Usage
from clusters.schedulers import JobState, JobStatus, SchedulerUnavailable
from clusters.shell import Result
from experiments.engine import jobs as job_moves
from experiments.engine.lease import Cycle
from experiments.models import Job
from experiments.states import JobPhase, Reason, RunState

Question = Callable[[Cycle, list[Job], datetime], None]

MOST_UNANSWERED = 3
TIMEOUT = 120
CHARGE_EVERY = timedelta(seconds=20)


def poll(cycle: Cycle) -> None:
    now = timezone.now()
    recently = now - timedelta(seconds=cycle.cluster.poll_interval)
    if cycle.lease.filter(polled_at__gt=recently).exists():
        return
    chosen = _most_overdue(list(cycle.jobs()))
    if chosen is None or not _take_turn(cycle, *chosen, now):
        return
    question, jobs = chosen
    try:
        question(cycle, jobs, now)
        problem = ""
    except (SchedulerUnavailable, CommandInterrupted) as error:
        problem = f"The scheduler does not answer: {error}".replace("\0", "")[:2000]
    with cycle.write():
        # After a question that hung, the files get a whole interval before the next one.
        cycle.lease.update(poll_problem=problem, polled_at=timezone.now() if problem else now)


def _most_overdue(jobs: list[Job]) -> tuple[Question, list[Job]] | None:
    accepted = [job for job in jobs if job.phase == JobPhase.ACCEPTED]
    questions: dict[Question, list[Job]] = {
        _history: [job for job in accepted if job.state == JobState.GONE],
        _find: [job for job in jobs if job.phase == JobPhase.UNKNOWN],
        _status: [job for job in accepted if job.state != JobState.ENDED],
    }

    def last_asked(question: Question) -> datetime:
        return min(
            (job.history_asked_at if question is _history else job.asked_at) or job.created_at
            for job in questions[question]
        )

    question = min((one for one in questions if questions[one]), key=last_asked, default=None)
    return (question, questions[question]) if question else None


def _take_turn(cycle: Cycle, question: Question, jobs: list[Job], now: datetime) -> bool:
    """It is spent before asking, so a question that fails is not repeated ahead of the others."""
    stamp = "history_asked_at" if question is _history else "asked_at"
    gap = timedelta(minutes=1) / cycle.cluster.max_polls_per_minute
    free = Cluster.objects.filter(Q(next_poll_at=None) | Q(next_poll_at__lte=now))
    with cycle.write():
        if not free.filter(pk=cycle.cluster.pk).update(next_poll_at=now + gap):
            return False
        cycle.lease.update(polled_at=now)
        Job.objects.filter(pk__in=[job.pk for job in jobs]).update(**{stamp: now})
        Usage.add(cycle.cluster, scheduler_calls=1)
    return True


def _ask(cycle: Cycle, command: str) -> tuple[int, bytes, bytes]:
    result: Result = cycle.run(command, login=True, timeout=TIMEOUT)
    return result.exit_code, result.stdout, result.stderr


def _status(cycle: Cycle, jobs: list[Job], now: datetime) -> None:
    ids = [job.scheduler_id for job in jobs]
    found = cycle.scheduler.parse_status(ids, *_ask(cycle, cycle.scheduler.status_command(ids)))
    with cycle.write():
        for job in jobs:
            if status := found.get(job.scheduler_id):
                ours = status.name in (None, job.name)  # or the id has been recycled
                _record(job, status if ours else JobStatus(JobState.GONE), now)
        checked = [job.pk for job in jobs if job.scheduler_id in found]
        Job.objects.filter(pk__in=checked).update(checked_at=now)
        _charge([job for job in jobs if job.scheduler_id in found], now)


def _charge(jobs: list[Job], now: datetime) -> None:
    """`Job.count_to` for those that are running. Jobs once charged together take one query."""
    since: dict[datetime, list[int]] = defaultdict(list)
    for job in jobs:
        running = job.state == JobState.RUNNING and not job.ended_at
        if running and job.counted_to and now - job.counted_to > CHARGE_EVERY:
            since[job.counted_to].append(job.pk)
    for moment, ids in since.items():
        spent = F("node_seconds") + F("nodes") * (now - moment).total_seconds()
        Job.objects.filter(pk__in=ids).update(node_seconds=spent, counted_to=now)


def _history(cycle: Cycle, jobs: list[Job], now: datetime) -> None:
    refs = [job.ref for job in jobs]
    found = cycle.scheduler.parse_history(refs, *_ask(cycle, cycle.scheduler.history_command(refs)))
    with cycle.write():
        for job in jobs:
            status = found.get(job.scheduler_id)
            if status and status.state == JobState.ENDED and status.name in (None, job.name):
                _record(job, status, now)


def _find(cycle: Cycle, jobs: list[Job], now: datetime) -> None:
    refs = [job.ref for job in jobs]
    found = cycle.scheduler.parse_find(refs, *_ask(cycle, cycle.scheduler.find_command(refs)))
    with cycle.write():
        for job in jobs:
            if job.name in found:
                job_moves.accept(job, found[job.name], "Found by its name.")
            elif now - (job.sent_at or job.created_at) > cycle.grace:
                _try_again(job)


def _try_again(job: Job) -> None:
    """Should the earlier try turn up after all, whichever job starts second exits as a twin."""
    job.phase, job.sent_at = JobPhase.UNSENT, None
    job.tries, job.unanswered = job.tries + 1, job.unanswered + 1
    job.save(update_fields=["phase", "sent_at", "tries", "unanswered"])
    if job.unanswered >= MOST_UNANSWERED:
        message = f"The scheduler did not take the job in {job.unanswered} tries. {job.comment}"
        job_moves.abandon(job, RunState.FAILED, Reason.REFUSED, message.strip())


def _record(job: Job, status: JobStatus, now: datetime) -> None:
    comment = status.comment.replace("\0", "")[:2000]
    if (status.state, status.cause or "", comment) == (job.state, job.cause, job.comment):
        return
    if status.state != job.state:
        job.note(f"job {status.state}", comment)
    job.state, job.cause, job.comment = status.state, status.cause or "", comment
    job.exit_code = status.exit_code if _is_sane(status.exit_code) else None
    job.answer = status.raw.replace("\0", "")[:20_000] or job.answer
    job.left_at = (job.left_at or now) if job.has_left else None
    if status.state in (JobState.QUEUED, JobState.HELD):
        reason = Reason.HELD if status.state == JobState.HELD else Reason.PENDING
        job_moves.tell_unstarted(job, RunState.QUEUED, reason, comment)
    elif status.state == JobState.RUNNING:
        job_moves.tell_unstarted(job, RunState.QUEUED, Reason.PENDING, "")
    job.save()


def _is_sane(code: int | None) -> bool:
    return code is not None and abs(code) < 2**31
