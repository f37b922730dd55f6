"""/clusters/: everyone reads what an experiment file can ask for, and superusers do the rest."""

from typing import Any

from django.http import HttpResponse
from django.utils.http import content_disposition_header
from django_filters import rest_framework as filters
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import extend_schema
from rest_framework import permissions, serializers
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from clusters import presets
from clusters.models import Account, Cluster, Environment, Queue
from clusters.presets.document import fields_of
from clusters.sites import changes, setup
from portal.api.base import StrictSerializer, validated
from portal.api.requests import RequestSerializer, accepted
from portal.api.site_config import ConfigSerializer, ConfigViewSet

_PUBLIC = {
    *("id", "name", "description", "transport", "scheduler", "needs_allocation", "max_jobs"),
    *("paused", "maintenance", "unfilled", "queues", "environments"),
}


class QueueLimitsSerializer(ConfigSerializer[Queue]):
    class Meta:
        model = Queue
        fields = ["id", *(name for name in fields_of(Queue) if name != "directives")]


class EnvironmentNameSerializer(serializers.ModelSerializer[Environment]):
    class Meta:
        model = Environment
        fields = ["id", "name", "is_default"]


class ClusterSerializer(ConfigSerializer[Cluster]):
    unfilled = serializers.CharField(read_only=True, help_text="What is still to be set up.")
    queues = QueueLimitsSerializer(many=True, read_only=True)
    environments = EnvironmentNameSerializer(many=True, read_only=True)

    class Meta:
        model = Cluster
        fields = ["id", *fields_of(Cluster), "unfilled", "queues", "environments"]

    def to_representation(self, instance: Cluster) -> dict[str, Any]:
        shown = super().to_representation(instance)
        sees_all = self.context["request"].user.is_superuser
        return {name: shown[name] for name in shown if sees_all or name in _PUBLIC}


class LoginSerializer(serializers.ModelSerializer[Account]):
    user = serializers.CharField()

    class Meta:
        model = Account
        fields = ["user", "username", "status", "problem"]


class HostChoiceSerializer(StrictSerializer):
    jump = serializers.BooleanField(default=False, help_text="The jump host's keys instead.")


class ResumedSerializer(serializers.Serializer[Any]):
    resumed = serializers.IntegerField()


class ClusterFilter(filters.FilterSet):  # type: ignore[misc]
    name = filters.CharFilter()
    scheduler = filters.CharFilter()
    paused = filters.BooleanFilter()
    maintenance = filters.BooleanFilter()


class ClusterViewSet(ConfigViewSet[Cluster]):
    """The clusters. Only superusers see their address, options and pace, or change anything.

    A change of address or host keys suspends the cluster's accounts until they are resumed.
    """

    serializer_class = ClusterSerializer
    queryset = Cluster.objects.prefetch_related("queues", "environments")
    filterset_class = ClusterFilter
    ordering_fields = ("id", "name", "scheduler")

    def get_permissions(self) -> Any:
        is_public = self.action in ("list", "retrieve", None)  # None: the method is not allowed
        return [permissions.IsAuthenticated()] if is_public else super().get_permissions()

    def save_changes(self, row: Cluster, fields: list[str]) -> None:
        changes.save(row, fields)

    @extend_schema(responses={(200, "application/yaml"): OpenApiTypes.OBJECT})
    @action(detail=True)
    def preset(self, request: Request, pk: str) -> HttpResponse:
        """The cluster with its queues and environments, as a preset. It holds no secret."""
        cluster = self.get_object()
        disposition = content_disposition_header(True, f"{cluster.name}.yaml") or ""
        headers = {"Content-Disposition": disposition}
        return HttpResponse(presets.export(cluster), "application/yaml", headers=headers)

    @extend_schema(request=HostChoiceSerializer, responses={202: RequestSerializer})
    @action(["POST"], detail=True, url_path="fetch-host-keys")
    def fetch_host_keys(self, request: Request, pk: str) -> Response:
        """Ask the host for its keys. None is trusted until the request's `pin` route names it."""
        cluster, choice = self.get_object(), validated(HostChoiceSerializer, request.data)
        return accepted(request, setup.ask_for_keys(self.user, cluster, **choice))

    @extend_schema(request=None, responses={202: RequestSerializer})
    @action(["POST"], detail=True, url_path="fetch-queues")
    def fetch_queues(self, request: Request, pk: str) -> Response:
        """Ask the scheduler, under your own login. The request's `adopt` route stores them."""
        return accepted(request, setup.ask_for_queues(self.user, self.get_object()))

    @extend_schema(responses=LoginSerializer(many=True))
    @action(detail=True, filterset_class=None, ordering_fields=())
    def accounts(self, request: Request, pk: str) -> Response:
        """Everybody's logins there, with their status."""
        logins: Any = self.get_object().accounts.select_related("user").order_by("id")
        page = self.paginate_queryset(logins)
        return self.get_paginated_response(LoginSerializer(page, many=True).data)

    @extend_schema(request=None, responses=ResumedSerializer)
    @action(["POST"], detail=True, url_path="resume-accounts")
    def resume_accounts(self, request: Request, pk: str) -> Response:
        """Vouch that it is still the same site, which ends its accounts' suspension."""
        return Response({"resumed": setup.resume_accounts(self.user, self.get_object())})
