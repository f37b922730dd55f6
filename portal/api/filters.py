"""Filter sets for the lists of experiments, runs and jobs."""

from typing import Any

from django import forms
from django.db.models import QuerySet
from django_filters import rest_framework as filters
from rest_framework.exceptions import ValidationError

from experiments.models import Experiment, Run
from experiments.models.states import UNFINISHED, ExperimentState, JobPhase, RunState
from experiments.queries import experiments, ranking
from experiments.queries.run_filters import FilterError
from experiments.queries.runs import RunQuery

MAX_INTEGER = 2**63 - 1
Q_HELP = (
    'Words and conditions that must all hold, such as `lr<0.01 objective<=0.3 "out of memory"`, '
    "or that `or` joins. A name is a parameter's, `objective`, `state`, `label` or `metrics.TAG`."
)
ORDERING_HELP = f"{ranking.ORDERINGS}. Runs without the value come last."


class IdFilter(filters.NumberFilter):  # type: ignore[misc]
    field_class = forms.IntegerField

    def __init__(self, field_name: str, *, distinct: bool = False) -> None:
        super().__init__(field_name, distinct=distinct, min_value=0, max_value=MAX_INTEGER)


class ExperimentFilter(filters.FilterSet):  # type: ignore[misc]
    name = filters.CharFilter()
    search = filters.CharFilter(
        help_text="Words, each in the name, notes, message, a tag, the project, cluster or user, "
        "or a job's id."
    )
    state = filters.MultipleChoiceFilter(choices=ExperimentState.choices)
    finished = filters.BooleanFilter()
    project = filters.CharFilter("project__name")
    cluster = filters.CharFilter("account__cluster__name")
    user = filters.CharFilter("account__user__username")
    tag = filters.CharFilter("tags__name")
    archived = filters.ChoiceFilter(
        "state",
        choices=[(it, it) for it in experiments.ARCHIVED],
        help_text="Archived experiments are left out by default.",
    )
    ordering = filters.ChoiceFilter("state", choices=[(it, it) for it in experiments.ORDERINGS])

    def filter_queryset(self, rows: QuerySet[Experiment]) -> QuerySet[Experiment]:
        given = self.form.cleaned_data
        if given["name"]:
            rows = rows.filter(name=given["name"])
        if given["finished"] is not None:
            rows = (rows.exclude if given["finished"] else rows.filter)(state__in=UNFINISHED)
        return experiments.find(rows, given | {"q": given["search"]})


class RunFilter(filters.FilterSet):  # type: ignore[misc]
    experiment = IdFilter("experiment_id")
    state = filters.MultipleChoiceFilter(choices=RunState.choices)
    label = filters.CharFilter()
    reason = filters.CharFilter()
    q = filters.CharFilter("label", help_text=Q_HELP)
    ordering = filters.CharFilter("label", help_text=ORDERING_HELP)

    def filter_queryset(self, rows: QuerySet[Run]) -> QuerySet[Run] | ranking.Ranking:
        given: dict[str, Any] = self.form.cleaned_data
        pk, experiment = given["experiment"], None
        if pk is not None:
            visible = Experiment.objects.restrict(self.request.user).filter(pk=pk)
            # Check access once for the experiment, which is faster than for each run.
            experiment = visible.defer("site", "prior", "notes").first()
            rows = Run.objects.filter(experiment=experiment) if experiment else rows.none()
        if given["label"]:
            rows = rows.filter(label=given["label"])
        try:
            rows = RunQuery(given["state"], given["reason"], given["q"]).narrow(rows, experiment)
            return ranking.rank(rows, given["ordering"], experiment) if given["ordering"] else rows
        except FilterError as error:
            raise ValidationError({error.field: str(error)}) from None


class JobFilter(filters.FilterSet):  # type: ignore[misc]
    experiment = IdFilter("experiment_id")
    run = IdFilter("attempts__run_id", distinct=True)  # a requeued job holds a run twice
    scheduler_id = filters.CharFilter()
    phase = filters.ChoiceFilter(choices=JobPhase.choices)
