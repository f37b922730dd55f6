"""Exports a cluster as a preset. Accounts are left out, so a preset holds no secret."""

from datetime import timedelta

from django.db import models

from clusters.models import Cluster
from clusters.models.site import lines
from clusters.presets.document import LISTS, fields_of
from clusters.presets.reading import PARTS
from clusters.schedulers.checks import clock
from clusters.yaml_writer import dump


def export(cluster: Cluster) -> str:
    document = _describe(cluster)
    for key in PARTS:
        if parts := [_describe(part) for part in getattr(cluster, key).all()]:
            document[key] = parts
    return dump(document)


def _describe(row: models.Model) -> dict[str, object]:
    described: dict[str, object] = {}
    for name, field in fields_of(type(row)).items():
        value = getattr(row, name)
        if value == field.get_default():
            continue
        if isinstance(value, timedelta):
            value = clock(int(value.total_seconds()))
        described[name] = list(lines(value)) if name in LISTS else value
    return described
