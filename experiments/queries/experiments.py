"""Searching and filtering experiments."""

from collections.abc import Mapping
from typing import Any

from django.db.models import Exists, F, OrderBy, OuterRef, Q, QuerySet
from django.db.models.functions import Lower

from experiments.models import Experiment, Job, Run, Tag
from experiments.queries.text_search import contains

MAX_WORDS = 10
NAMED = {
    "project": "project__name",
    "cluster": "account__cluster__name",
    "user": "account__user__username",
    "tag": "tags__name",
}
ARCHIVED = {"false": Q(archived_at=None), "true": ~Q(archived_at=None), "all": Q()}

_KEYS = {"name": Lower("name")} | {it: F(it) for it in ("id", "state", "created_at", "finished_at")}
ORDERINGS = {
    sign + name: OrderBy(key, descending=bool(sign), nulls_last=True)
    for name, key in _KEYS.items()
    for sign in ("", "-")
}
_SEARCHED = ("name", "notes", "message", NAMED["project"], NAMED["cluster"], NAMED["user"])


def find(experiments: QuerySet[Experiment], wanted: Mapping[str, Any]) -> QuerySet[Experiment]:
    """By `q`, `state` (a list), `archived`, `ordering` and the keys of `NAMED`."""
    words = (wanted.get("q") or "").split()[:MAX_WORDS]
    named = {path: wanted[name] for name, path in NAMED.items() if wanted.get(name)}
    found = experiments.filter(
        ARCHIVED[wanted.get("archived") or "false"], *map(_has, words), **named
    )
    if states := wanted.get("state"):
        found = found.filter(state__in=states)
    if ordering := wanted.get("ordering"):
        found = found.order_by(ORDERINGS[ordering], "-id")
    return found


def choices(experiments: QuerySet[Experiment]) -> dict[str, list[str]]:
    """What each of `NAMED` can be among these."""
    *single, tag = NAMED.values()
    rows = list(experiments.order_by().values_list(*single).distinct())
    tags = experiments.order_by().values_list(tag, flat=True).distinct()
    columns = [*({row[n] for row in rows} for n in range(len(single))), set(tags) - {None}]
    return {name: sorted(it, key=str.lower) for name, it in zip(NAMED, columns, strict=True)}


def _has(word: str) -> Q:
    tags = Tag.objects.filter(contains(["name"], word), experiment=OuterRef("pk"))
    runs = Run.objects.exclude(notes="").filter(contains(["notes"], word))
    found = contains(_SEARCHED, word) | Q(Exists(tags)) | Q(pk__in=runs.values("experiment"))
    if word[0].isdecimal():  # a job's id, with or without its server's name
        is_job = Q(scheduler_id=word) | Q(scheduler_id__startswith=f"{word}.")
        found |= Q(pk__in=Job.objects.filter(is_job).values("experiment"))
    return found
