"""/requests/: what a worker does on a cluster while the client polls."""

from collections.abc import Collection
from typing import Any

from django.db.models import QuerySet
from django.urls import reverse
from django.views.decorators.debug import sensitive_variables
from django_filters import rest_framework as filters
from drf_spectacular.utils import extend_schema, extend_schema_field
from rest_framework import exceptions, serializers
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from clusters import selftest
from clusters.models import Request as ClusterRequest
from clusters.selftest.steps import Progress
from clusters.sites import setup
from clusters.transports.keys import fingerprint
from clusters.worker import discovery, prompts
from portal.api.base import SUPERUSER_ONLY, BaseViewSet, StrictSerializer, validated
from portal.api.errors import Conflict
from portal.api.filters import IdFilter


class PromptSerializer(serializers.Serializer[Any]):
    text = serializers.CharField()
    echo = serializers.BooleanField(help_text="Whether the answer may be shown as it is typed.")


class QuestionSerializer(serializers.Serializer[Any]):
    key = serializers.CharField(help_text="Send it back with the answers.")
    host = serializers.CharField()
    title = serializers.CharField()
    instructions = serializers.CharField()
    prompts = PromptSerializer(many=True)


class StepSerializer(serializers.Serializer[Any]):
    step = serializers.CharField()
    outcome = serializers.CharField(help_text="passed, warning, failed or running.")
    detail = serializers.CharField()
    remedy = serializers.CharField()


class RequestSerializer(serializers.ModelSerializer[ClusterRequest]):
    cluster = serializers.CharField()
    finished = serializers.SerializerMethodField()
    question = serializers.SerializerMethodField()
    steps = serializers.SerializerMethodField(help_text="Of a self-test, as far as it has come.")
    result = serializers.SerializerMethodField(help_text="Its keys depend on `kind`.")

    class Meta:
        model = ClusterRequest
        ref_name = "ClusterTask"
        fields = [
            *("id", "kind", "cluster", "account", "state", "finished", "error"),
            *("question", "steps", "result", "created_at"),
        ]

    def get_finished(self, task: ClusterRequest) -> bool:
        return not task.is_open

    @extend_schema_field(QuestionSerializer(allow_null=True))
    def get_question(self, task: ClusterRequest) -> Any:
        is_asking = task.state == ClusterRequest.State.ASKING
        return task.challenge | {"key": task.sealing_key} if is_asking else None

    @extend_schema_field(StepSerializer(many=True))
    def get_steps(self, task: ClusterRequest) -> Any:
        if task.kind != selftest.SELF_TEST:
            return []
        return [{"step": step, **vars(it)} for step, it in Progress.load(task.result).rows if it]

    def get_result(self, task: ClusterRequest) -> dict[str, Any]:
        if task.kind == selftest.SELF_TEST:
            return {} if task.is_open else {"passed": _has_passed(task)}
        if task.kind == discovery.HOST_KEYS:
            keys = task.result.get("keys", [])
            return {"keys": [{"key": key, "fingerprint": fingerprint(key)} for key in keys]}
        return dict(task.result)


def _has_passed(task: ClusterRequest) -> bool:
    return task.state == ClusterRequest.State.DONE and not Progress.load(task.result).has_failed


class AnswerSerializer(StrictSerializer):
    key = serializers.CharField()
    answers = serializers.ListField(
        child=serializers.CharField(max_length=1000, allow_blank=True, trim_whitespace=False),
        help_text="One for each prompt.",
    )


class PinSerializer(StrictSerializer):
    fingerprints = serializers.ListField(child=serializers.CharField(), min_length=1)


class AdoptionSerializer(StrictSerializer):
    names = serializers.ListField(child=serializers.CharField(), min_length=1)


class RequestFilter(filters.FilterSet):  # type: ignore[misc]
    account = IdFilter("account_id")
    kind = filters.CharFilter()
    state = filters.MultipleChoiceFilter(choices=ClusterRequest.State.choices, distinct=False)


def accepted(request: Request, task: ClusterRequest) -> Response:
    """The reply to a POST that a worker will serve."""
    location = request.build_absolute_uri(reverse("api:request-detail", args=[task.pk]))
    return Response(RequestSerializer(task).data, 202, headers={"Location": location})


class RequestViewSet(BaseViewSet[ClusterRequest]):
    """What you have asked of a cluster. Poll one until it is `finished` or has a `question`."""

    serializer_class = RequestSerializer
    filterset_class = RequestFilter
    ordering_fields = ("id", "kind")
    secret_actions = ("answer",)

    def get_queryset(self) -> QuerySet[ClusterRequest]:
        return (
            ClusterRequest.objects.filter(user_id=self.user.pk)
            .select_related("cluster")
            .order_by("-id")
        )

    @extend_schema(request=AnswerSerializer)
    @action(["POST"], detail=True)
    @sensitive_variables()
    def answer(self, request: Request, pk: str) -> Response:
        """Answer the server's question. The answers are sealed for the worker, and not kept."""
        task, given = self.get_object(), validated(AnswerSerializer, request.data)
        count = len(task.challenge.get("prompts", ()))
        if given["key"] == task.sealing_key and len(given["answers"]) != count:
            raise exceptions.ValidationError({"answers": f"Give {count}: one for each prompt."})
        if not prompts.answer(task, given["key"], given["answers"]):
            raise Conflict("That question is no longer open, so the answer was not sent.")
        return self.retrieve(request)

    @extend_schema(request=None)
    @action(["POST"], detail=True, url_path="give-up")
    def give_up(self, request: Request, pk: str) -> Response:
        """End the login that is asking a question."""
        task = self.get_object()
        if task.state != ClusterRequest.State.ASKING:
            raise Conflict("No question is open.")
        prompts.give_up(task)
        return self.retrieve(request)

    @extend_schema(request=PinSerializer)
    @action(["POST"], detail=True, permission_classes=SUPERUSER_ONLY)
    def pin(self, request: Request, pk: str) -> Response:
        """Pin those of the fetched host keys whose fingerprints the site has confirmed."""
        task = self._get_finished(discovery.HOST_KEYS)
        chosen = validated(PinSerializer, request.data)["fingerprints"]
        _require_subset("fingerprints", chosen, list(map(fingerprint, task.result["keys"])))
        setup.pin(task, chosen)
        return self.retrieve(request)

    @extend_schema(request=AdoptionSerializer)
    @action(["POST"], detail=True, permission_classes=SUPERUSER_ONLY)
    def adopt(self, request: Request, pk: str) -> Response:
        """Add or update these of the queues that the scheduler listed."""
        task = self._get_finished(discovery.QUEUES)
        chosen = validated(AdoptionSerializer, request.data)["names"]
        _require_subset("names", chosen, [queue["name"] for queue in task.result["queues"]])
        setup.adopt(task, chosen)
        return self.retrieve(request)

    def _get_finished(self, kind: str) -> ClusterRequest:
        task = self.get_object()
        if (task.kind, task.state) != (kind, ClusterRequest.State.DONE):
            raise Conflict(f"This takes a request of the kind {kind} that is done.")
        return task


def _require_subset(field: str, chosen: list[str], found: Collection[str]) -> None:
    if unknown := [it for it in chosen if it not in found]:
        raise exceptions.ValidationError({field: f"The request did not find {unknown[0]}."})
