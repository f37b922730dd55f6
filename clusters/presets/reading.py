"""Loads a preset into the database, with the same validation as the admin's forms."""

from difflib import get_close_matches

from django.core.exceptions import NON_FIELD_ERRORS, ValidationError
from django.db import models, transaction

from clusters import schedulers
from clusters.models import Cluster, Environment, Queue
from clusters.models.validators import read_walltime
from clusters.presets.document import (
    LISTS,
    PresetError,
    PresetNode,
    compose,
    entries,
    fields_of,
    items,
    text,
)

PARTS = {"queues": Queue, "environments": Environment}

_BOOLEANS = {"true": True, "yes": True, "false": False, "no": False}


@transaction.atomic
def load(raw: bytes, *, name: str = "", host: str = "") -> Cluster:
    """A new cluster. If the file has any fault, nothing is stored."""
    root = compose(raw)
    given = entries(root)
    parts = {key: given.pop(key) for key in PARTS if key in given}
    cluster = Cluster()
    _fill(cluster, given, tuple(PARTS))
    for key, value in (("name", name), ("host", host)):
        if value:
            setattr(cluster, key, value)
            given.pop(key, None)
    if Cluster.objects.filter(name=cluster.name).exists():
        raise PresetError(f"There is already a cluster {cluster}. Give this one another name.")
    _save(cluster, given, None)
    for key, listed in parts.items():
        for node in items(listed):
            part, given = PARTS[key](cluster=cluster), entries(node)
            _fill(part, given)
            _save(part, given, node)
    return cluster


def _fill(
    row: models.Model, given: dict[str, PresetNode], other_keys: tuple[str, ...] = ()
) -> None:
    fields = fields_of(type(row))
    for key, node in given.items():
        if key not in fields:
            known = [*fields, *other_keys]
            near = get_close_matches(key.lower(), known, n=1)
            hint = f"Did you mean {near[0]}?" if near else f"It has: {', '.join(known)}."
            raise PresetError(f"The {row._meta.verbose_name} has no key {key!r}. {hint}", node)
        try:
            setattr(row, key, _value(fields[key], node))
        except ValidationError as error:
            raise PresetError(f"{key}: {error.messages[0]}", node) from None


def _value(field: models.Field[object, object], node: PresetNode) -> object:
    if isinstance(field, models.JSONField):
        return {key: text(value) for key, value in entries(node).items()}
    if field.name in LISTS and not isinstance(node.value, str):
        return "\n".join(map(text, items(node)))
    if isinstance(field, models.DurationField):
        return read_walltime(text(node))
    if isinstance(field, models.BooleanField):
        if (word := text(node).lower()) not in _BOOLEANS:
            raise ValidationError(f"Write true or false, not {text(node)!r}.")
        return _BOOLEANS[word]
    return field.to_python(text(node))


def _save(row: models.Model, given: dict[str, PresetNode], node: PresetNode | None) -> None:
    try:
        row.full_clean()
    except ValidationError as error:
        key, causes = next(iter(error.message_dict.items()))
        if key == "scheduler":
            causes.append(f"Choose from {', '.join(schedulers.NAMES)}.")
        about = "" if key == NON_FIELD_ERRORS else f"{key}: "
        raise PresetError(about + " ".join(causes), given.get(key, node)) from None
    row.save()
