"""/experiments/"""

from collections.abc import Callable, Sequence
from typing import Any

from django.contrib.auth.models import User
from django.db import IntegrityError
from django.db.models import Count, QuerySet
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import OpenApiExample, extend_schema, extend_schema_field
from rest_framework import serializers
from rest_framework.decorators import action
from rest_framework.exceptions import UnsupportedMediaType
from rest_framework.request import Request
from rest_framework.response import Response

from experiments.models import Experiment, Run, variables
from experiments.models.experiment import new_key
from experiments.models.project import Action
from experiments.models.states import RunState
from experiments.objective import standings
from experiments.services import actions, submission
from experiments.spec import loads
from experiments.spec.limits import MAX_RUNS
from portal.api.base import BaseViewSet, PageURLField, validated
from portal.api.filters import ExperimentFilter
from portal.api.groups import GroupsMixin, GroupSummarySerializer
from portal.api.picked_numbers import PickedNumbersMixin
from portal.api.runs import METRIC_HELP, RankedBy, RunSerializer
from portal.api.updates import ExperimentUpdateMixin
from portal.users.authentication import is_read_only


class ExperimentSerializer(serializers.ModelSerializer[Experiment]):
    url = PageURLField()
    finished = serializers.BooleanField()
    project = serializers.CharField()
    cluster = serializers.CharField(source="account.cluster")
    user = serializers.CharField(source="account.user")
    warnings = serializers.ListField(child=serializers.CharField())
    run_counts = serializers.DictField(child=serializers.IntegerField())
    budget = serializers.IntegerField(help_text="The runs that a search may make in all, or 0.")
    best_run = RunSerializer(allow_null=True, help_text="The best run of the best group.")
    best_group = GroupSummarySerializer(allow_null=True, help_text="Null unless it has groups.")
    grouped_over = serializers.ListField(
        child=serializers.CharField(), help_text="What the runs of one group differ in."
    )
    objective_metric = serializers.CharField(
        source="ranking.metric", allow_null=True, help_text=METRIC_HELP
    )
    objective_goal = serializers.ChoiceField(["min", "max"])
    tags = serializers.SerializerMethodField()
    archived = serializers.SerializerMethodField()

    class Meta:
        model = Experiment
        fields = [
            *("id", "url", "name", "state", "finished", "reason", "message", "warnings"),
            *("project", "cluster", "user", "commit", "created_at", "finished_at"),
            *("run_counts", "budget", "best_run", "notes", "tags", "archived", "archived_at"),
            *("objective_metric", "objective_goal", "origin", "parent"),
            *("best_group", "grouped_over"),
        ]

    def get_tags(self, experiment: Experiment) -> list[str]:
        return [tag.name for tag in experiment.tags.all()]

    def get_archived(self, experiment: Experiment) -> bool:
        return experiment.archived_at is not None


class ExperimentDetailSerializer(ExperimentSerializer):
    spec = serializers.SerializerMethodField()

    class Meta(ExperimentSerializer.Meta):
        fields = [*ExperimentSerializer.Meta.fields, "spec"]

    @extend_schema_field(OpenApiTypes.OBJECT)
    def get_spec(self, experiment: Experiment) -> dict[str, Any]:
        document, request = experiment.spec.to_document(), self.context["request"]
        own = Experiment.objects.restrict(request.user, "operate")
        if is_read_only(request) or not own.filter(pk=experiment.pk).exists():
            document["env"] = dict.fromkeys(document["env"], variables.HIDDEN)
        return document


class ExtensionSerializer(serializers.Serializer[Any]):
    runs = serializers.IntegerField(min_value=1, max_value=MAX_RUNS)


class PreviewSerializer(serializers.Serializer[submission.Preview]):
    script = serializers.CharField(help_text="The first job's, with stand-ins for later names.")
    runs = serializers.IntegerField()
    node_hours = serializers.FloatField(allow_null=True, help_text="At most; needs a walltime.")
    warnings = serializers.ListField(child=serializers.CharField())


_no_body_schema = extend_schema(request=None)
_FILE = {"application/json": OpenApiTypes.OBJECT, "application/yaml": OpenApiTypes.STR}
_EXAMPLE = OpenApiExample(
    "One run", {"name": "hello", "cluster": "local", "command": "echo loss=0.5"}, request_only=True
)


class ExperimentViewSet(
    ExperimentUpdateMixin, GroupsMixin, PickedNumbersMixin, BaseViewSet[Experiment]
):
    """The experiments that you may see, newest first."""

    filterset_class = ExperimentFilter
    read_actions = ("preview",)
    slow_actions = ("create",)

    def get_queryset(self) -> QuerySet[Experiment]:
        rows = Experiment.objects.restrict(self.user).defer("site", "prior")
        if self.action == "list":
            rows = rows.defer("document")
        rows = rows.prefetch_related("tags")
        return rows.select_related("project", "account__cluster", "account__user").annotate(
            best_id=standings.best_run_of_ungrouped("pk")
        )

    def get_serializer_class(self) -> type[ExperimentSerializer]:
        return ExperimentSerializer if self.action == "list" else ExperimentDetailSerializer

    def get_serializer(self, *args: Any, **kwargs: Any) -> Any:
        if args:
            _annotate_run_summaries(args[0] if kwargs.get("many") else args)
        return super().get_serializer(*args, **kwargs)

    @extend_schema(request=_FILE, responses={201: ExperimentDetailSerializer}, examples=[_EXAMPLE])
    def create(self, request: Request) -> Response:
        """Submit an experiment file, as JSON or YAML. Of a file's `steps`, gives the last."""
        experiment = _submit_once(self.user, _document(request), self.seed or new_key())
        return created_response(request, experiment)

    @extend_schema(request=_FILE, responses=PreviewSerializer, examples=[_EXAMPLE])
    @action(["POST"], detail=False)
    def preview(self, request: Request) -> Response:
        """What submitting this file would do. Its code need not be uploaded yet."""
        return Response(PreviewSerializer(submission.preview(self.user, _document(request))).data)

    @_no_body_schema
    @action(["POST"], detail=True)
    def cancel(self, request: Request, pk: str) -> Response:
        """Cancel every run that has not ended."""
        return self._run_action("edit", actions.cancel)

    @_no_body_schema
    @action(["POST"], detail=True)
    def pause(self, request: Request, pk: str) -> Response:
        """Start no more runs."""
        return self._run_action("edit", actions.pause)

    @_no_body_schema
    @action(["POST"], detail=True)
    def resume(self, request: Request, pk: str) -> Response:
        """Go on after a pause."""
        return self._run_action("operate", actions.resume)

    @_no_body_schema
    @action(["POST"], detail=True)
    def rerun(self, request: Request, pk: str) -> Response:
        """Give the runs that failed another attempt, but not those that somebody cancelled."""
        return self._run_action("operate", actions.rerun_failed)

    @extend_schema(request=ExtensionSerializer)
    @action(["POST"], detail=True)
    def extend(self, request: Request, pk: str) -> Response:
        """Let a search make more runs."""
        experiment = self.get_permitted_object("operate")
        actions.extend(experiment, self.user, validated(ExtensionSerializer, request.data)["runs"])
        return self._detail_response(experiment)

    def _run_action(self, needs: Action, act: Callable[[Experiment, User], object]) -> Response:
        experiment = self.get_permitted_object(needs)
        act(experiment, self.user)
        return self._detail_response(experiment)

    def _detail_response(self, experiment: Experiment) -> Response:
        return Response(self.get_serializer(self.get_queryset().get(pk=experiment.pk)).data)


def created_response(request: Request, experiment: Experiment) -> Response:
    """For every route that makes an experiment."""
    view = ExperimentViewSet(
        request=request, action="retrieve", format_kwarg=None, basename="experiment"
    )
    return view.created(view._detail_response(experiment).data)


def _document(request: Request) -> dict[str, Any]:
    if request.content_type.lower().startswith("multipart/"):
        raise UnsupportedMediaType("", "Send the experiment file itself as the body.")
    # JSON and YAML bodies go through the experiment file's reader, so the errors are the same.
    return loads(request.body)


def _submit_once(user: User, document: dict[str, Any], key: str) -> Experiment:
    """An experiment's key is unique, so a repeat finds the one that was stored first."""
    stored = Experiment.objects.restrict(user, "operate").filter(key=key)
    try:
        return stored.first() or submission.submit(user, document, key=key)
    except IntegrityError:
        if not stored.exists():
            raise
        return stored.get()


def _annotate_run_summaries(experiments: Sequence[Any]) -> None:
    """Set `run_counts`, `ranking`, `best_group` and `best_run`, in a few queries for all."""
    groups = standings.best_groups(experiments)
    for experiment in experiments:
        if group := groups.get(experiment.pk):
            experiment.best_id = group.best_run
        experiment.best_group = group
    best = Run.objects.in_bulk([it.best_id for it in experiments if it.best_id])
    counts = {it.pk: dict.fromkeys(RunState.values, 0) for it in experiments}
    states = Run.objects.filter(experiment__in=counts).order_by().values_list("experiment", "state")
    for pk, state, count in states.annotate(Count("pk")):
        counts[pk][state] = count
    for experiment in experiments:
        experiment.run_counts = counts[experiment.pk]
        experiment.ranking = RankedBy(
            experiment.objective_metric or None, experiment.objective_goal
        )
        experiment.best_run = best.get(experiment.best_id)
        if experiment.best_run:
            experiment.best_run.ranked_by = experiment.ranking
