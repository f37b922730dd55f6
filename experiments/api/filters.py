"""What lists can be narrowed and ordered by."""

from django import forms
from django.db.models import Case, F, FloatField, OrderBy, QuerySet, When
from django.db.models.functions import Cast
from django_filters import rest_framework as filters

from experiments.models import Experiment, Run
from experiments.states import UNFINISHED, ExperimentState, JobPhase, RunState

MAX_INTEGER = 2**63 - 1

_OBJECTIVE = Case(When(score__isnull=False, then=Cast("objective_text", FloatField())))
_KEYS = {"objective": _OBJECTIVE} | {
    name: F(name) for name in ("id", "label", "started_at", "finished_at")
}
_ORDERS = {
    "best": OrderBy(F("score"), nulls_last=True),
    **{name: OrderBy(key, nulls_last=True) for name, key in _KEYS.items()},
    **{f"-{name}": OrderBy(key, descending=True, nulls_last=True) for name, key in _KEYS.items()},
}


class IdFilter(filters.NumberFilter):  # type: ignore[misc]
    field_class = forms.IntegerField

    def __init__(self, field_name: str, *, distinct: bool = False) -> None:
        super().__init__(field_name, distinct=distinct, min_value=0, max_value=MAX_INTEGER)


class ExperimentFilter(filters.FilterSet):  # type: ignore[misc]
    name = filters.CharFilter()
    search = filters.CharFilter("name", "icontains", help_text="Part of the name.")
    state = filters.MultipleChoiceFilter(choices=ExperimentState.choices, distinct=False)
    finished = filters.BooleanFilter(method="_finished")
    project = filters.CharFilter("project__name")
    cluster = filters.CharFilter("account__cluster__name")
    user = filters.CharFilter("account__user__username")

    def _finished(self, rows: QuerySet[Experiment], name: str, value: bool) -> QuerySet[Experiment]:
        return (rows.exclude if value else rows.filter)(state__in=UNFINISHED)


class RunFilter(filters.FilterSet):  # type: ignore[misc]
    experiment = IdFilter("experiment_id")
    state = filters.MultipleChoiceFilter(choices=RunState.choices, distinct=False)
    label = filters.CharFilter()
    reason = filters.CharFilter()
    ordering = filters.ChoiceFilter(choices=[(name, name) for name in _ORDERS], method="_order")

    def _order(self, rows: QuerySet[Run], name: str, value: str) -> QuerySet[Run]:
        return rows.order_by(_ORDERS[value], "id")


class JobFilter(filters.FilterSet):  # type: ignore[misc]
    experiment = IdFilter("experiment_id")
    run = IdFilter("attempts__run_id", distinct=True)  # a requeued job holds a run twice
    scheduler_id = filters.CharFilter()
    phase = filters.ChoiceFilter(choices=JobPhase.choices)
