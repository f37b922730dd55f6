"""/usage/ and /node-hours/: the load on each cluster and its cost, for superusers."""

from typing import Any

from django.http import HttpResponse
from django_filters import rest_framework as filters
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import extend_schema
from rest_framework import generics, serializers
from rest_framework.request import Request

from clusters.models import Usage
from portal import downloads
from portal.api.base import SUPERUSER_ONLY, BaseAPIView, validated
from portal.api.cluster_parts import ClusterNameField


class UsageSerializer(serializers.ModelSerializer[Usage]):
    cluster = serializers.CharField()

    class Meta:
        model = Usage
        fields = ["cluster", "hour", "logins", "scheduler_calls"]


class UsageFilter(filters.FilterSet):  # type: ignore[misc]
    cluster = filters.CharFilter("cluster__name")
    since = filters.DateFilter("hour", "date__gte")
    until = filters.DateFilter("hour", "date__lte")


class UsageListView(generics.ListAPIView[Usage]):
    """Logins and scheduler calls by cluster and hour, newest first."""

    permission_classes = SUPERUSER_ONLY
    serializer_class = UsageSerializer
    queryset = Usage.objects.select_related("cluster").order_by("-hour", "id")
    filterset_class = UsageFilter
    ordering_fields = ("hour", "logins", "scheduler_calls")


class PeriodQuerySerializer(serializers.Serializer[Any]):
    since = serializers.DateField(default=None)
    until = serializers.DateField(default=None)
    cluster = ClusterNameField(default=None)
    usage = serializers.BooleanField(
        default=False, help_text="Add the hours of CPUs, memory and GPUs, requested and used."
    )

    def validate(self, given: dict[str, Any]) -> dict[str, Any]:
        if given["since"] and given["until"] and given["since"] > given["until"]:
            raise serializers.ValidationError({"until": "The period ends before it starts."})
        return given


class NodeHoursView(BaseAPIView):
    permission_classes = SUPERUSER_ONLY

    @extend_schema(
        parameters=[PeriodQuerySerializer], responses={(200, "text/csv"): OpenApiTypes.BINARY}
    )
    def get(self, request: Request) -> HttpResponse:
        """Node-hours and GPU-hours by user and project. A job counts on the day that it started."""
        return downloads.node_hours(
            self.user, validated(PeriodQuerySerializer, request.query_params)
        )
