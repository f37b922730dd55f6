"""Rows become a preset. Accounts, and so all secrets, are no part of one."""

import sys
from datetime import timedelta

import yaml
from django.db import models

from clusters.models import Cluster
from clusters.models.site import lines
from clusters.presets.document import LISTS, fields_of
from clusters.presets.reading import PARTS
from clusters.schedulers.checks import clock


class _Dumper(yaml.SafeDumper):
    def represent_scalar(self, tag: str, value: str, style: str | None = None) -> yaml.ScalarNode:
        if any(mark in value for mark in "\x85\u2028\u2029"):  # YAML would fold them as line ends
            style = '"'
        return super().represent_scalar(tag, value, style or ("|" if "\n" in value else None))


def export(cluster: Cluster) -> str:
    document = _describe(cluster)
    for key in PARTS:
        if parts := [_describe(part) for part in getattr(cluster, key).all()]:
            document[key] = parts
    return yaml.dump(
        document, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=sys.maxsize
    )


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
