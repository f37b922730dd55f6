"""Which jobs can have written each file of a directory that several of them use.

Nothing on the cluster records that, so it is inferred from times, hosts and names. A file gives
curves only if one job is left.
"""

import math
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache

from clusters.schedulers.listings import split_id
from experiments.engine.ingest.outside_files import OutsideFile
from experiments.jobscript import layout
from experiments.readers import kinds, tag_aliases

# Schedulers round times down to a second, and a file server dates a file's last write on closing.
ROUNDING = 1
FLUSHING = 2
LISTING = 5  # seconds that a scheduler's answer may be older than the time printed after it
LONG_NUMBER = 4  # digits, from which a job's number is not in a path by chance

# Numbers that libraries count up or take from the clock, which say nothing about a job.
_NOT_A_JOB = re.compile(
    r"\d{4}-\d\d-\d\d(?:\D\d\d\D\d\d\D\d\d)?|[A-Z][a-z]{2}\d\d_\d\d-\d\d-\d\d|\d{8}[-_]\d{6}"
    r"|(?:version|checkpoint|epoch|step|rank|fold)[-_=]?\d{1,3}(?!\d)|checkpoint-\d+"
    r"|(?:tfevents|wandb/|mlruns/).*"
)
_VARYING = re.compile(r"[0-9a-f]{32}|\d+")


@dataclass(frozen=True, eq=False)
class Writer:
    """A job, with its times in Unix seconds."""

    id: str
    directory: str
    start: float
    end: float = math.inf
    name: str = ""
    task_number: str = ""
    hosts: tuple[str, ...] = ()
    log_paths: tuple[str, ...] = ()

    @cached_property
    def number(self) -> int:
        return int(split_id(self.id)[0])

    @cached_property
    def task(self) -> int | None:
        return split_id(self.id)[1]

    def ran_at(self, time: float, margin: float = FLUSHING) -> bool:
        return self.start <= time < self.end + margin


Writers = set[Writer]


def possible_writers(
    directory: str, files: Mapping[str, OutsideFile], jobs: Sequence[Writer], listed_at: float
) -> dict[str, Writers]:
    """For each file below the directory, the jobs that may have written what it now ends with.

    `jobs` lacks those that have started since `listed_at`. A file of such a task is left out.
    """
    unlisted = _of_unlisted_tasks(directory, files, jobs, listed_at)
    files = {path: file for path, file in files.items() if path not in unlisted}
    named = _named_in_paths(directory, files, jobs)
    by_directory = defaultdict(list)
    for job in jobs:
        by_directory[job.directory.rstrip("/")].append(job)
    creators: dict[str, Writers] = {}
    created: dict[Writer, list[str]] = defaultdict(list)
    for path in sorted(files, key=lambda it: files[it].born or files[it].changed):
        found = named.get(path, set())
        if len(found) != 1:
            found = _by_time(files[path], found or _nearest(path, files[path], by_directory))
            found = _by_host(path, found)
        if len(found) > 1:
            found = _by_earlier_files(path, files, found, created)
        creators[path] = found
        if len(found) == 1:
            created[next(iter(found))].append(path)
    for path, found in creators.items():
        if len(found) == 1 and len(named.get(path, ())) != 1 and not _has_one_writer(path):
            found |= _joined_later(path, files[path], next(iter(found)), by_directory, created)
    return creators


def _nearest(path: str, file: OutsideFile, by_directory: Mapping[str, list[Writer]]) -> Writers:
    """Of the jobs that ran at its last change, those in the closest directory above it."""
    while path:
        path = path.rpartition("/")[0]
        if found := {job for job in by_directory.get(path, ()) if job.ran_at(file.changed)}:
            return found
    return set()


def _by_time(file: OutsideFile, jobs: Writers) -> Writers:
    """A file that is older than all of them may have been taken up by any."""
    if (born := file.born) is None or all(born < job.start for job in jobs):
        return jobs
    return {job for job in jobs if job.ran_at(born, ROUNDING)}


def _by_host(path: str, jobs: Writers) -> Writers:
    """A scheduler's name for a node need not be its host name, so no match proves nothing."""
    host = layout.event_writer(path)[0]
    there = {job for job in jobs if host in (it.partition(".")[0] for it in job.hosts)}
    return there | {job for job in jobs if not job.hosts} if there else jobs


def _by_earlier_files(
    path: str, files: Mapping[str, OutsideFile], jobs: Writers, created: Mapping[Writer, list[str]]
) -> Writers:
    """A job that went on writing its one file of this sort did not make this one as well."""
    process, born = layout.event_writer(path), files[path].born
    if process[1] is not None:
        for job in jobs:
            if process in map(layout.event_writer, created.get(job, ())):
                return {job}
    if born is None:
        return jobs

    def is_busy(job: Writer) -> bool:
        alike = [it for it in created.get(job, ()) if _sort(it) == _sort(path)]
        open_files = [it for it in alike if files[it].changed > born]
        processes = {layout.event_writer(it) if process[1] else it for it in open_files}
        return len(processes) == 1

    return {job for job in jobs if not is_busy(job)} or jobs


def _joined_later(
    path: str,
    file: OutsideFile,
    creator: Writer,
    by_directory: Mapping[str, list[Writer]],
    created: Mapping[Writer, list[str]],
) -> Writers:
    """Jobs of the same name that ran meanwhile, and have no such file of their own."""
    since = max(file.born or 0, creator.start)
    return {
        job
        for job in by_directory[creator.directory.rstrip("/")]
        if job.name == creator.name and job.start <= file.changed and job.end > since
        if not any(_sort(it) == _sort(path) for it in created.get(job, ()))
    }


def _has_one_writer(path: str) -> bool:
    kind = kinds.kind_of(path)
    return bool(kind and kind.has_one_writer)


@lru_cache(4096)
def _sort(path: str) -> tuple[object, ...]:
    """What the files that one script makes in different jobs have in common."""
    if path.endswith(".wandb"):
        return ("wandb",)
    if layout.event_writer(path)[1] is not None:
        return ("events",)
    folder, _, name = path.rpartition("/")
    phases = tag_aliases.PHASES.intersection(tag_aliases.split(folder.rpartition("/")[2]))
    return folder.count("/"), *sorted(phases), _VARYING.sub("0", name.partition("tfevents")[0])


def _families(directory: str, paths: Iterable[str]) -> Iterable[dict[int, list[str]]]:
    """Paths that are the same up to a number, by that number."""
    families: dict[str, dict[int, list[str]]] = defaultdict(lambda: defaultdict(list))
    for path in paths:
        text = _NOT_A_JOB.sub("#", path.removeprefix(directory))
        for found in re.finditer(r"(?<!\d)\d{1,18}(?!\d)", text):
            families[text[: found.start()]][int(found[0])].append(path)
    return families.values()


def _of_unlisted_tasks(
    directory: str, files: Mapping[str, OutsideFile], jobs: Sequence[Writer], listed_at: float
) -> set[str]:
    """New files whose numbers go on from those of an array's tasks, and are no known task's."""
    arrays = [it for it in _arrays(_grouped(jobs, lambda job: job.number)) if len(it) > 1]
    if not arrays:
        return set()
    known, found = {job.task for job in jobs}, set[str]()
    for members in _families(directory, files):
        for tasks in (it for it in arrays if min(it) in members):
            last = max(tasks)
            later = [path for it in members.keys() - known if it > last for path in members[it]]
            if all((files[it].born or files[it].changed) > listed_at - LISTING for it in later):
                found.update(later)
    return found


def _named_in_paths(
    directory: str, files: Mapping[str, OutsideFile], jobs: Sequence[Writer]
) -> dict[str, Writers]:
    """The jobs whose number or task a path holds, as in `runs/4711/` or `seed_3.csv`."""
    named: dict[str, Writers] = {}

    def narrow(paths: Iterable[str], to: Sequence[Writer]) -> None:
        for path in paths:
            if found := {job for job in to if job.ran_at(files[path].changed)}:
                named[path] = named.get(path, found) & found

    def fits(members: Mapping[int, list[str]], labels: Mapping[int, list[Writer]]) -> bool:
        """A short number counts only as one of several that each fit a job."""
        return len(members) > 1 and all(
            any(job.ran_at(files[path].changed) for job in labels.get(value, ()))
            for value, paths in members.items()
            for path in paths
        )

    by_number = _grouped(jobs, lambda job: job.number)
    by_task_number = _grouped(jobs, lambda job: int(job.task_number or job.number))
    arrays = list(_arrays(by_number))
    for members in _families(directory, files):
        by_task = [it for it in arrays if fits(members, it) and _is_not_shifted(members, it)]
        # One task of a Slurm array has the array's number as its own, so others must confirm it.
        is_per_task = fits(members, by_task_number)
        is_fitting = is_per_task or fits(members, by_number)
        for value, paths in members.items():
            if by_task:
                narrow(paths, [job for tasks in by_task for job in tasks[value]])
            elif is_fitting or len(str(value)) >= LONG_NUMBER:
                as_array = [] if is_per_task else by_number.get(value, [])
                narrow(paths, as_array or by_task_number.get(value, []))
    return named


def _grouped(
    jobs: Iterable[Writer], key: Callable[[Writer], int | None]
) -> dict[int, list[Writer]]:
    groups = defaultdict(list)
    for job in jobs:
        if (value := key(job)) is not None:
            groups[value].append(job)
    return dict(groups)


def _arrays(by_number: Mapping[int, list[Writer]]) -> Iterator[dict[int, list[Writer]]]:
    for jobs in by_number.values():
        if tasks := _grouped(jobs, lambda job: job.task):
            yield tasks


def _is_not_shifted(members: Mapping[int, object], tasks: Mapping[int, list[Writer]]) -> bool:
    """With `seed=$((TASK + 1))` the first task has no file, and the last makes one too many."""
    is_last_done = max(tasks) in members and all(job.end < math.inf for job in tasks[max(tasks)])
    return min(tasks) in members or is_last_done
