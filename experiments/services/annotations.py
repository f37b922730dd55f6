"""Names, notes, tags and the archive. Callers check that the user may edit."""

from collections.abc import Iterable

from django.contrib.auth.models import User
from django.utils import timezone

from clusters.text import unix_lines
from experiments.errors import ActionError
from experiments.models import Event, EventKind, Experiment, Run, Tag
from experiments.services import locks, text_checks
from experiments.spec import SpecError
from experiments.spec.limits import MAX_NAME

MAX_NOTES = 20_000
MAX_TAGS = 50


class NotesChanged(ActionError):
    """The notes are no longer those that the writer started from."""


def rename(experiment: Experiment, user: User, name: str) -> None:
    name = text_checks.clean_line("name", name, MAX_NAME)
    with locks.experiment(experiment):
        if name != experiment.name:
            message = f"From {experiment.name} to {name}."
            Event.record(experiment, EventKind.RENAMED, message, user=user)
            experiment.name = name
            experiment.save(update_fields=["name"])


def write_notes(subject: Experiment | Run, user: User, notes: str, previous: str) -> None:
    """Replace the notes, provided that they still read `previous`."""
    notes = text_checks.clean_text("notes", notes, MAX_NOTES)
    experiment = subject.experiment if isinstance(subject, Run) else subject
    with locks.experiment(experiment):
        subject.refresh_from_db(fields=["notes"])
        if notes == subject.notes:
            return
        if unix_lines(previous).strip() != unix_lines(subject.notes).strip():
            raise NotesChanged(
                "The notes differ from previous_notes, so saving would overwrite somebody's text. "
                "Read them, and send them as previous_notes."
            )
        subject.notes = notes
        subject.save(update_fields=["notes"])
        kind = EventKind.NOTES_EDITED if notes else EventKind.NOTES_REMOVED
        Event.record(subject, kind, user=user)


def retag(
    experiment: Experiment,
    user: User,
    *,
    tags: Iterable[str] | None = None,
    add: Iterable[str] = (),
    remove: Iterable[str] = (),
) -> None:
    """`tags` replaces them all. `add` and `remove` leave alone what others did meanwhile."""
    given = _tags("tags", tags or ()) + _tags("add_tags", add)
    unwanted = {name.strip() for name in remove}
    with locks.experiment(experiment):
        old = list(experiment.tags.values_list("name", flat=True))
        wanted = dict.fromkeys((old if tags is None else []) + given)
        new = [name for name in wanted if name not in unwanted]
        if len(new) > MAX_TAGS:
            raise SpecError.at("tags", f"An experiment takes at most {MAX_TAGS} tags.")
        if added := [name for name in new if name not in old]:
            Tag.objects.bulk_create(Tag(experiment=experiment, name=name) for name in added)
            Event.record(experiment, EventKind.TAGGED, ", ".join(added), user=user)
        if removed := [name for name in old if name not in new]:
            experiment.tags.filter(name__in=removed).delete()
            Event.record(experiment, EventKind.UNTAGGED, ", ".join(removed), user=user)


def set_archived(experiment: Experiment, user: User, archived: bool) -> None:
    with locks.experiment(experiment):
        if archived == (experiment.archived_at is not None):
            return
        if archived and not experiment.finished:
            raise ActionError("It has not finished, and would spend node-hours out of sight.")
        experiment.archived_at = timezone.now() if archived else None
        experiment.save(update_fields=["archived_at"])
        kind = EventKind.ARCHIVED if archived else EventKind.UNARCHIVED
        Event.record(experiment, kind, user=user)


def _tags(field: str, names: Iterable[str]) -> list[str]:
    return [text_checks.clean_line(field, name, MAX_NAME, "A tag") for name in names]
