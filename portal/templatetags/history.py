"""Events and attempts' outcomes in plain words."""

from django import template

from experiments import reasons
from experiments.models import Event
from experiments.models.event import EventKind

register = template.Library()

_OF_JOBS: dict[str, str] = {
    EventKind.ACCEPTED: "The scheduler accepted the job",
    EventKind.DEFERRED: "The scheduler cannot take the job yet",
    EventKind.UNKNOWN: "The scheduler's answer was lost",
    EventKind.ADOPTED: "The job was found on the cluster",
    EventKind.REQUEUED: "The scheduler requeued the job",
    EventKind.REFUSED: "The scheduler refused the job",
    EventKind.CANCEL: "The scheduler was asked to cancel the job",
    EventKind.JOB_QUEUED: "The job is in the queue",
    EventKind.JOB_HELD: "The job is on hold",
    EventKind.JOB_RUNNING: "The job is running",
    EventKind.JOB_ENDING: "The job is ending",
    EventKind.JOB_ENDED: "The job ended",
    EventKind.JOB_GONE: "The scheduler no longer lists the job",
    **dict.fromkeys(
        [
            *(EventKind.CANCELLED, EventKind.PAUSED, EventKind.BUDGET, EventKind.HALTED),
            *(EventKind.CODE, EventKind.WORKDIR, EventKind.JOB_FAILED),
        ],
        "The job was not submitted",
    ),
}
_OF_EXPERIMENTS: dict[str, str] = {
    EventKind.FROZEN: "The code was copied to the cluster",
    EventKind.RECONCILED: "The cluster was checked for jobs newer than the backup",
    EventKind.EXHAUSTED: "The search has tried every point",
    EventKind.PATTERNS_CHANGED: "The numbers picked from the log were changed",
    EventKind.OBJECTIVE_CHOSEN: "The metric to rank by was chosen",
    EventKind.OBJECTIVE_CHANGED: "The ranking was changed",
    EventKind.LOGS_REMOVED: "Old logs were removed",
    EventKind.POINTS_REMOVED: "Old curves were removed",
    EventKind.NOTES_EDITED: "The experiment's notes were edited",
    EventKind.NOTES_REMOVED: "The experiment's notes were removed",
    EventKind.DELETE_REQUESTED: "Deleting the experiment was requested",
}
_ACTIONS: dict[str, str] = {
    EventKind.CANCEL: "cancel requested",
    EventKind.PAUSE: "paused",
    EventKind.RESUME: "resumed",
    EventKind.EXTEND: "extended",
    EventKind.STOPPED: "stopped early",
}


@register.filter
def headline(event: Event) -> str:
    """On a run's page, which also lists the events of its jobs and of its experiment."""
    words = _ACTIONS.get(event.kind) or event.kind.replace("_", " ")
    if event.run_id:
        return words.capitalize()
    if event.job_id:
        return _OF_JOBS.get(event.kind, f"Job {words}")
    return _OF_EXPERIMENTS.get(event.kind, f"Experiment {words}")


@register.filter
def outcome(reason: str) -> str:
    return reasons.in_words(reason)
