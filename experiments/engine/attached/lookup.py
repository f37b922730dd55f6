"""List the user's jobs on a cluster, for the requests that attach one or offer them."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import datetime, timedelta
from typing import NamedTuple

from django.utils import timezone

from clusters import shell
from clusters.connections import pool, scheduler_calls
from clusters.models import Account
from clusters.models.site import lines
from clusters.schedulers import JobState, SchedulerUnavailable, listings
from clusters.schedulers.listings import ListedJob, Listing
from experiments.engine import clocks

SEARCH_SECONDS = 10
LOG_MARGIN = timedelta(seconds=60)


class OwnJobs(NamedTuple):
    every: list[ListedJob]  # live ones and those of the history, by time of submission
    cluster_now: datetime
    clock_offset: timedelta


def listing_for(account: Account) -> Listing:
    cluster = account.cluster
    return listings.BY_SCHEDULER[cluster.scheduler].routed(lines(cluster.directives))


def own_jobs(account: Account, history: timedelta) -> OwnJobs:
    listing = listing_for(account)
    command = clocks.with_times(listing.jobs_command(), [])
    code, stdout, stderr = scheduler_calls.scheduler_output(account, command)
    stdout, times = clocks.split_times(stdout, [])
    live, now = listing.parse_jobs(code, stdout, stderr), times.now or timezone.now()
    every = {(job.id, job.submitted_at): job for job in live}
    with suppress(SchedulerUnavailable):  # polls ask again about those that are attached
        answer = scheduler_calls.scheduler_output(account, listing.history_command(now - history))
        for job in listing.parse_history(*answer):
            known = every.setdefault((job.id, job.submitted_at), job)
            if known.status.state is JobState.GONE:
                paths = known.log_paths or job.log_paths
                merged = replace(job, directory=known.directory or job.directory, log_paths=paths)
                every[job.id, job.submitted_at] = merged
    jobs = sorted(every.values(), key=lambda job: job.submitted_at or now)
    return OwnJobs(jobs, now, now - times.read_at)


def by_submission(jobs: Sequence[ListedJob]) -> list[list[ListedJob]]:
    """For each number, its latest job, or the tasks of its array. `jobs` are the oldest first."""
    by_number: dict[str, dict[int | None, ListedJob]] = defaultdict(dict)
    for job in jobs:
        tasks = by_number[job.number]
        is_recycled = any(
            not job.restarts and it.submitted_at != job.submitted_at
            for it in list(tasks.values())[:1]
        )
        if is_recycled:
            tasks.clear()
        tasks[job.task] = job
    return [
        [tasks[task] for task in sorted(it for it in tasks if it is not None)] or [tasks[None]]
        for tasks in by_number.values()
    ]


def with_logs(account: Account, jobs: Sequence[ListedJob], roots: Sequence[str]) -> list[ListedJob]:
    """Accounting records name no logs, and Grid Engine's no directory, so look for them by name."""
    ended = (JobState.ENDED, JobState.GONE)
    lacking = {job.id for job in jobs if not job.log_paths and job.status.state in ended}
    if not lacking:
        return list(jobs)
    first = jobs[0]
    since = first.submitted_at.timestamp() - 1 if first.submitted_at else 1
    numbers = {first.number, *(job.task_number for job in jobs[:200] if job.task_number)}
    names = " -o ".join(f"-name '*[-_.oe]{number}*'" for number in sorted(numbers))
    places = shell.join([first.directory] if first.directory else roots)
    find = f"find -H {places} -maxdepth 6 -name '.?*' -prune -o -type f \\( {names} \\)"
    command = (
        f"timeout {SEARCH_SECONDS} stdbuf -oL {find} -newermt @{since:.0f} -printf '%T@ %p\\n'"
    )
    answer = shell.decode_output(shell.run(pool.connect(account), command).stdout)
    rows = re.findall(r"^(\d{1,12})\S* (/.*)$", answer, re.MULTILINE)
    files = {posixpath.normpath(path): int(time) for time, path in rows}
    return [_with_log(job, files) if job.id in lacking else job for job in jobs]


def _with_log(job: ListedJob, files: dict[str, int]) -> ListedJob:
    task = "" if job.task is None else f"[_.-]{job.task}"
    pattern = rf"/{re.escape(job.name)}\.[oe]{job.number}{task}$"
    if job.directory:
        number = "|".join(filter(None, [job.number + task, job.task_number]))
        pattern += rf"|(?<!\d[_.])(?<!\d)(?:{number})\.(?:out|err|log)$"
    until = (job.ended_at + LOG_MARGIN).timestamp() if job.ended_at else float("inf")
    paths = [path for path, time in files.items() if time <= until and re.search(pattern, path)]
    folders = {posixpath.dirname(path) for path in paths}
    if len(folders) != 1 or len(paths) > 2:
        return job
    paths.sort(key=lambda path: bool(re.search(rf"\.(e{job.number}{task}|err)$", path)))
    return replace(job, log_paths=tuple(paths), directory=job.directory or folders.pop())
