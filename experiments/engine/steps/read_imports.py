"""Hand imported folders' files to the readers, and end each run once they are read.

The files of a chain are read one after the other, so that a later execution's points replace
those of an earlier one from its first step on.
"""

import json
from collections import defaultdict
from datetime import UTC, datetime, timedelta

from django.utils import timezone

from experiments import objective
from experiments.diagnosis import final_error
from experiments.engine import job_updates, timing
from experiments.engine.ingest import watchlist
from experiments.engine.lease import Cycle
from experiments.files import filestore, uploaded_results
from experiments.metrics import recorded_settings
from experiments.models import Attempt, Experiment, ImportedFolder, Job, Run, Series, Stream
from experiments.models.states import LIVE, Outcome, Reason, RunState
from experiments.readers.kinds import KINDS
from experiments.readers.results.files import Chain, ResultFile
from experiments.readers.terminal import collapse
from experiments.services import grouping
from experiments.spec.limits import MAX_NAME, MAX_PARAMETERS

MAX_AT_ONCE = 200  # folders, so that the account's jobs are followed meanwhile
COPIED_AFTER = timedelta(days=1)  # a file that is this much younger than its points is a copy
EARLIEST = datetime(2010, 1, 1, tzinfo=UTC)  # some scripts log a duration in place of the time

NO_END = "Its tracker has recorded no end, so it may still be training, or have been killed."
IMPORT_AGAIN = "Import it again when it has ended."

_WITH_OWN_TIMES = ("events", "wandb", "mlflow", "mlflow_db")
_ONLY_APPENDED = ("log", "events")


def read_imports(cycle: Cycle) -> None:
    attempts = watchlist.due_for_scan(cycle, timezone.now(), Job.Tracking.NONE)[:MAX_AT_ONCE]
    if not attempts:
        return
    rows = ImportedFolder.objects.in_bulk([it.job_id for it in attempts], field_name="job_id")
    for attempt in attempts:
        row = rows[attempt.job_id]
        with cycle.isolate_errors(attempt):
            if attempt.run.stop_reason:
                _cancel(cycle, attempt, row)
            elif row.unread:
                _start_next_files(cycle, attempt, row)
            elif not attempt.streams.filter(is_done=False).exists():
                _finish(cycle, attempt, row)


def _start_next_files(cycle: Cycle, attempt: Attempt, row: ImportedFolder) -> None:
    streams = list(attempt.streams.defer("reader_state", "tail", "settings"))
    busy = {(it.kind, it.origin) for it in streams if not it.is_done}
    previous = {(it.kind, it.origin): it for it in streams}
    new, chains = [], [Chain(*it) for it in row.unread]
    for chain in chains:
        if (key := (chain.kind, chain.origin)) not in busy:
            new.append(_stream(attempt, chain, chain.paths.pop(0), previous.get(key)))
    if not new:
        return
    with cycle.write():
        Stream.objects.bulk_create(new, batch_size=500)
        row.unread = [chain for chain in chains if chain.paths]
        row.save(update_fields=["unread"])
        attempt.run.move(RunState.RUNNING, "", "Its files are being read.")
    cycle.schedule_next()


def _stream(attempt: Attempt, chain: Chain, path: str, previous: Stream | None) -> Stream:
    kind, inside = KINDS[chain.kind], path.removeprefix(f"{attempt.directory}/")
    origin = kind.origin(path)
    stream = Stream(
        job=attempt.job,
        attempt=attempt,
        kind=chain.kind,
        path=inside if kind.origin(inside) else path,  # MLflow's reader needs the run's folder
        rank=chain.rank,
        origin=chain.origin,
        tracker_run=origin.run_id[:200] if origin else "",
    )
    if previous and not (stream.tracker_run and stream.tracker_run == previous.tracker_run):
        stream.rewritten = []
        if kind.resumes_within_attempt:  # it is another run of the tracker, with its own steps
            stream.reader_state = kind.resumed_state({})
    return stream


def _cancel(cycle: Cycle, attempt: Attempt, row: ImportedFolder) -> None:
    with cycle.write():
        attempt.streams.update(is_done=True)
        row.listing, row.unread = {}, []  # so that another import reads it all
        row.save()
        _close(attempt, Outcome(RunState.CANCELLED, Reason.CANCELLED, ""))
    uploaded_results.remove(attempt.job)


def _finish(cycle: Cycle, attempt: Attempt, row: ImportedFolder) -> None:
    run, files = attempt.run, row.files
    run.experiment = attempt.job.experiment
    streams = list(attempt.streams.select_related("job"))
    unread = [it.path for it in streams if not it.seen and _size(files, it)]
    outcome = _outcome(row, streams, unread)
    with cycle.write():
        _record_dates(attempt, files)
        choice = _choose_among_logs(run)
        if not row.has_config:
            run.params_json = json.dumps(recorded_settings.of_run(run))
            run.save(update_fields=["params_json"])
        _list_parameters(run)
        if unread:  # so that another import tries them again
            paths = {it.remote_path for it in streams if it.path in unread}
            row.listing = {path: it for path, it in row.listing.items() if path not in paths}
            row.save(update_fields=["listing"])
        run.move(RunState.RUNNING, "", run.message)
        if outcome.state == RunState.SUCCEEDED:
            sentences = choice, objective.record(run)
            outcome = Outcome(outcome.state, "", " ".join(filter(None, sentences)))
        _close(attempt, outcome)
    uploaded_results.remove(attempt.job)
    cycle.schedule_next()


def _size(files: dict[str, ResultFile], stream: Stream) -> int:
    return files[stream.remote_path].size if stream.remote_path in files else 0


def _outcome(row: ImportedFolder, streams: list[Stream], unread: list[str]) -> Outcome:
    """No exit code is known, so the end of each chain's last log decides."""
    for log in {it.origin: it for it in streams if it.kind == Stream.Kind.LOG}.values():
        if error := final_error(collapse(filestore.log_tail(log))):
            reason = "walltime" if "TIME LIMIT" in error else Reason.JOB_FAILED
            return Outcome(RunState.FAILED, reason, f"{log.path} ends in an error: {error}")
    trackers = [it for it in streams if it.kind == "wandb"]
    if trackers and (code := trackers[-1].reader_state.get("exit_code")):
        return Outcome(RunState.FAILED, Reason.EXIT_CODE, f"W&B has recorded exit code {code}.")
    if row.mlflow_state in ("failed", "killed"):
        message = f"MLflow has recorded it as {row.mlflow_state}."
        return Outcome(RunState.FAILED, Reason.JOB_FAILED, message)
    if unread:
        message = f"{unread[0]} could not be read, so its result is unknown. Import it again."
        return Outcome(RunState.FAILED, Reason.OUTPUT_LOST, message)
    if row.mlflow_state or (trackers and "exit_code" not in trackers[-1].reader_state):
        return Outcome(RunState.LOST, Reason.NO_RECORD, f"{NO_END} {IMPORT_AGAIN}")
    files = row.files
    for stream in streams:
        if stream.kind in _ONLY_APPENDED and 0 < _size(files, stream) < stream.seen:
            message = f"{stream.path} grew during the import, so it is still training."
            return Outcome(RunState.LOST, Reason.NO_RECORD, f"{message} {IMPORT_AGAIN}")
    return Outcome(RunState.SUCCEEDED, "", "")


def _record_dates(attempt: Attempt, files: dict[str, ResultFile]) -> None:
    """From the first point or change to the last. A copy's files have the time of the copying."""
    changes = [datetime.fromtimestamp(it.changed, UTC) for it in files.values()]
    timed = attempt.run.series.filter(kind__in=_WITH_OWN_TIMES, count__gt=0)
    ends = (it for pair in timed.values_list("first_time", "last_time") for it in pair)
    moments = (datetime.fromtimestamp(it, UTC) for it in ends if it > EARLIEST.timestamp())
    points = [it for it in moments if it <= max(changes) + timedelta(seconds=2)]
    is_copy = points and min(changes) > max(points) + COPIED_AFTER
    times = points if is_copy else [*changes, *points]
    attempt.started_at, attempt.ended_at = min(times), max(times)
    attempt.save(update_fields=["started_at", "ended_at"])
    Run.objects.filter(pk=attempt.run_id).update(started_at=attempt.started_at)
    timing.update_time_spent(attempt.run)


def _choose_among_logs(run: Run) -> str:
    """Several logs are not ranks whose mean is the objective. The longest curve counts.

    The others stay, as curves of an attempt before the first. Returns a remark on the choice.
    """
    alike = defaultdict(list)
    for one in run.series.filter(kind=Series.Kind.PRINTED, node=None).order_by("count", "pk"):
        alike[one.rank, one.name].append(one)
    chosen = set()
    for *others, longest in alike.values():
        if others:
            run.series.filter(pk__in=[one.pk for one in others]).update(attempt=0)
            run.series.filter(pk=longest.pk).update(attempt=1)
            chosen.add(longest.origin)
    names = ", ".join(sorted(chosen))
    return names and f"Where its logs print the same metric, the longest curve counts: {names}."


def _list_parameters(run: Run) -> None:
    """Tables, filters and exports take the names of parameters from the experiment."""
    experiment = Experiment.objects.filter(pk=run.experiment_id)
    document = experiment.get().document
    before = document.get("plan_parameters", [])
    usable = (
        it for it in run.params if it.isprintable() and 0 < len(it.strip()) == len(it) <= MAX_NAME
    )
    names = list(dict.fromkeys([*before, *usable]))[:MAX_PARAMETERS]
    if names != before:
        experiment.update(document=document | {"plan_parameters": names})


def _close(attempt: Attempt, outcome: Outcome) -> None:
    Attempt.objects.filter(pk=attempt.pk).update(scan_at=None)
    Job.objects.filter(pk=attempt.job_id).update(ended_at=attempt.ended_at)
    if attempt.is_open:
        job_updates.close(attempt, outcome.state, outcome.reason, outcome.message)
    if not Run.objects.filter(experiment=attempt.run.experiment_id, state__in=LIVE).exists():
        grouping.regroup(Experiment.objects.get(pk=attempt.run.experiment_id))
