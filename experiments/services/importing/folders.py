"""Record the folders that are new or have changed. The sync cycle then reads their files."""

import json
import posixpath
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from fnmatch import fnmatchcase
from typing import Any, NamedTuple

from django.db import transaction
from django.db.models import Max, Q
from django.utils import timezone

from clusters.connections.workers import wake
from clusters.models import Account
from experiments.errors import ActionError
from experiments.files import uploaded_results
from experiments.metrics import recorded_settings
from experiments.models import (
    Event,
    EventKind,
    Experiment,
    ImportedFolder,
    Job,
    Run,
    Series,
    Stream,
)
from experiments.models.states import ExperimentState, JobPhase, RunState
from experiments.readers.kinds import KINDS, kind_of
from experiments.readers.results import configs, files, runs
from experiments.readers.results.files import Chain, ResultFile
from experiments.services import outside, retention
from experiments.services.deletion import delete_rows
from experiments.spec.limits import MAX_NAME

MAX_FOLDERS = 10_000  # of one import
MAX_ORIGIN = 200
NOTHING = "no event files, metrics files, logs or configs"
_MLFLOW_STATES = {1: "running", 4: "failed", 5: "killed"}  # by `status`


@dataclass(frozen=True)
class ImportSource:
    """Folders as they were listed. Paths are absolute."""

    title: str  # for messages
    tops: list[str]
    each: bool  # see `runs.find`
    files: dict[str, ResultFile]
    read: Callable[[Collection[str]], Mapping[str, bytes]]  # the configs among them
    exported: dict[str, bytes]  # see `databases.expand`
    work_path: str
    machine: str = ""
    has_own_paths: bool = True  # an archive's are relative, so other folders may have the same
    keep: Callable[[Job, str], None] | None = None  # stores a file for the cycle to read


class Imported(NamedTuple):
    experiment: Experiment
    added: int
    updated: int

    def to_json(self) -> dict[str, int]:
        return {"experiment": self.experiment.pk, "added": self.added, "updated": self.updated}


class _Config(NamedTuple):
    params: dict[str, Any]
    mlflow_state: str
    warnings: list[str]


def record(account: Account, source: ImportSource, name: str = "", project: str = "") -> Imported:
    """Raises `ActionError` or `SpecError`."""
    if not runs.find(source.tops, source.files, each=source.each):
        raise ActionError(f"{source.title} has {NOTHING}.")
    known = _known(_earlier_import(account, source, name, project))
    hparams = source.read([it for it in source.files if fnmatchcase(it, files.LIGHTNING_CONFIG)])
    found = runs.find(source.tops, source.files, each=source.each, known=known, contents=hparams)
    if len(found) > MAX_FOLDERS:
        raise ActionError(f"{source.title} has more than {MAX_FOLDERS:,} runs. Import it in parts.")
    changed = {
        folder: {path: source.files[path] for path in paths}
        for folder, paths in found.items()
        if folder not in known or _changed(known[folder], source.files, paths)
    }
    needed = {it for its in changed.values() for it in its if files.is_config(it)}
    contents = {**hparams, **source.exported}
    contents |= source.read(sorted(needed - contents.keys()))
    read = {folder: _read_configs(folder, its, contents) for folder, its in changed.items()}
    with transaction.atomic():
        wake(account.pk)  # locks out the cycle, and another import
        experiment = _earlier_import(account, source, name, project)
        known = _known(experiment)
        base = runs.common_parent([*known, *found])
        experiment = experiment or _create(account, source, found, name, project)
        last = experiment.runs.aggregate(last=Max("number"))["last"] or 0
        added = updated = 0
        for folder, listing in changed.items():
            if not (row := known.get(folder)):
                added += 1
                row = _add(experiment, last + added, folder, base, source.machine)
            elif _changed(row, listing, listing):
                updated += 1
                _reopen(row)
            else:
                continue
            _schedule(row, listing, read[folder], source)
        if added or updated:
            experiment.state, experiment.finished_at = ExperimentState.RUNNING, None
            experiment.reason = experiment.message = ""
            experiment.archived_at = None
            experiment.logs_expired_at = experiment.points_expired_at = None
            experiment.save()
            message = f"From {source.title}: {summary(added, updated)}"
            Event.record(experiment, EventKind.IMPORTED, message, user=account.user)
    return Imported(experiment, added, updated)


def summary(added: int, updated: int) -> str:
    return f"{added:,} new run{'s' * (added != 1)}, {updated:,} updated."


def _earlier_import(
    account: Account, source: ImportSource, name: str, project: str
) -> Experiment | None:
    """The latest that has one of these folders, and the name and project if those are given."""
    rows = ImportedFolder.objects.filter(job__experiment__account=account, machine=source.machine)
    if name:
        rows = rows.filter(job__experiment__name=name)
    if project:
        rows = rows.filter(job__experiment__project__name=project)
    tops, places = set(source.tops), rows.order_by("-job__experiment")
    for pk, folder in places.values_list("pk", "job__work_directory"):
        if not tops.isdisjoint(runs.parents(f"{folder}/")):
            row = rows.get(pk=pk)
            if source.has_own_paths or name or _is_in(row, source.files):
                return row.job.experiment
    return None


def _is_in(row: ImportedFolder, listing: Mapping[str, ResultFile]) -> bool:
    """Whether all files of a run that has curves are there, unchanged."""
    is_whole = all(path in listing and it.is_same(listing[path]) for path, it in row.files.items())
    curves = Series.objects.filter(run__attempts__job=row.job_id)
    return bool(row.listing) and is_whole and curves.exists()


def _known(experiment: Experiment | None) -> dict[str, ImportedFolder]:
    rows = ImportedFolder.objects.filter(job__experiment=experiment).select_related("job")
    return {row.job.work_directory: row for row in rows} if experiment else {}


def _changed(
    row: ImportedFolder, listing: Mapping[str, ResultFile], paths: Collection[str]
) -> set[str]:
    before = row.files
    return {path for path in paths if path not in before or not before[path].is_same(listing[path])}


def _create(
    account: Account, source: ImportSource, found: Collection[str], name: str, project: str
) -> Experiment:
    folder = posixpath.commonpath([*found] if source.each else source.tops)
    if source.each and len(found) == 1:
        folder = posixpath.dirname(folder)
    keys = {"name": name or posixpath.basename(folder)[:MAX_NAME].strip() or "imported"}
    keys |= {"project": project} if project else {}
    origin = Experiment.Origin.IMPORTED
    return outside.create_experiment(account, origin, keys, work_path=source.work_path)


def _add(
    experiment: Experiment, number: int, folder: str, base: str, machine: str
) -> ImportedFolder:
    label = posixpath.relpath(folder, base)[-200:]
    attempt = outside.add_run(
        experiment, number, label, {}, tracking=Job.Tracking.NONE, work_directory=folder
    )
    return ImportedFolder(job=attempt.job, machine=machine)


def _reopen(row: ImportedFolder) -> None:
    """Only an imported run leaves a final state in this way, so the transition tables omit it."""
    if row.job.phase != JobPhase.CLOSED:
        raise ActionError(f"{row} is still being read. Import it again when that has ended.")
    row.job.reopen()
    Run.objects.filter(attempts__job=row.job).update(
        state=RunState.QUEUED, reason="", stop_reason="", objective_text="", score=None
    )


def _schedule(
    row: ImportedFolder, listing: dict[str, ResultFile], config: _Config, source: ImportSource
) -> None:
    """A file that has changed is read from its start, as the last line may have been cut before."""
    job, now = row.job, timezone.now()
    attempt = job.attempts.select_related("run").get()
    run, changed = attempt.run, _changed(row, listing, listing)
    was_read = {(it.kind, it.remote_path) for it in attempt.streams.all()}
    chains, warnings = _within_limits(files.chains(job.work_directory, listing))
    stale = {
        (chain.kind, chain.origin)
        for chain in chains
        if not _only_gained_files(chain, was_read, changed)
    }
    if any(kind == "log" for kind, _ in stale):  # logs share the curves of the ranks that they name
        stale |= {(chain.kind, chain.origin) for chain in chains if chain.kind == "log"}
    for kind, origin in stale:
        _forget(run, kind, origin)
    unread = [
        chain
        if (chain.kind, chain.origin) in stale
        else chain._replace(paths=[it for it in chain.paths if (chain.kind, it) not in was_read])
        for chain in chains
    ]
    row.unread = [chain for chain in unread if chain.paths]
    for path in {path for chain in row.unread for path in chain.paths}:
        if path in source.exported:
            uploaded_results.write(job, path, source.exported[path])
        elif source.keep and not _is_database(path):
            source.keep(job, path)
    row.listing = row.listing | listing
    row.mlflow_state = config.mlflow_state
    if config.params:
        row.has_config = True
        run.params_json = json.dumps(config.params)
    row.save()
    run.warn([*config.warnings, *warnings])
    run.message = "Its files are waiting to be read."
    run.save()
    changed_at = datetime.fromtimestamp(max(file.changed for file in row.files.values()), UTC)
    job.attempts.update(is_open=True, end_seen_at=now, scan_at=now, ended_at=changed_at)


def _is_database(path: str) -> bool:
    return kind_of(path) is KINDS["mlflow_db"]


def _only_gained_files(chain: Chain, was_read: set[tuple[str, str]], changed: set[str]) -> bool:
    old = [path for path in chain.paths if (chain.kind, path) in was_read]
    return old == chain.paths[: len(old)] and changed.isdisjoint(old)


def _forget(run: Run, kind: str, origin: str) -> None:
    retention.remove_streams(Stream.objects.filter(attempt__run=run, kind=kind, origin=origin))
    own = Q(origin=origin) | Q(origin__startswith=f"{origin} (")
    if kind == "log":
        own |= Q(origin__regex=r"^(rank-[0-9]+$|node )")
    delete_rows(Series.objects.filter(own, run=run, kind=KINDS[kind].series_kind))


def _within_limits(chains: list[Chain]) -> tuple[list[Chain], list[str]]:
    kept, warnings, room = [], [], {kind: files.max_files(kind) for kind in KINDS}
    for chain in chains:
        if len(chain.paths) > room[chain.kind]:
            limit, title = files.max_files(chain.kind), KINDS[chain.kind].title
            warnings.append(f"Of the folder's {title}, only {limit:,} files are read.")
        if paths := chain.paths[max(len(chain.paths) - room[chain.kind], 0) :]:
            room[chain.kind] -= len(paths)
            kept.append(chain._replace(origin=chain.origin[-MAX_ORIGIN:], paths=paths))
    return kept, warnings


def _read_configs(
    folder: str, paths: Mapping[str, ResultFile], contents: Mapping[str, bytes]
) -> _Config:
    """Hydra's config comes before Lightning's, and of several of a kind the latest."""
    warnings = []

    def latest(glob: str, order: Callable[[str], Any] = files.natural_order) -> dict[str, Any]:
        for path in sorted((it for it in paths if fnmatchcase(it, glob)), key=order)[-1:]:
            try:
                if path not in contents:
                    raise ValueError("it could not be opened")
                return configs.read(contents[path])
            except ValueError as error:
                warnings.append(f"{path.removeprefix(f'{folder}/')} is not used: {error}.")
        return {}

    params = latest(files.HYDRA_CONFIG) or latest(files.LIGHTNING_CONFIG)
    status = latest(files.MLFLOW_RECORD, lambda it: paths[it].changed).get("status")
    state = _MLFLOW_STATES.get(status, "") if isinstance(status, int) else ""
    return _Config(recorded_settings.masked(params), state, warnings)
