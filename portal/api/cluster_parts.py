"""/queues/ and /environments/, for superusers."""

from typing import Any

from django_filters import rest_framework as filters
from rest_framework import serializers

from clusters.models import Cluster, Environment, Queue
from clusters.presets.document import fields_of
from portal.api.site_config import ConfigSerializer, ConfigViewSet


class ClusterNameField(serializers.SlugRelatedField[Cluster]):
    default_error_messages = {"does_not_exist": "There is no cluster {value}."}

    def __init__(self, **kwargs: Any) -> None:
        super().__init__("name", queryset=Cluster.objects.all(), help_text="Its name.", **kwargs)

    def to_internal_value(self, data: str) -> Cluster:
        return super().to_internal_value(serializers.CharField().run_validation(data))


class QueueSerializer(ConfigSerializer[Queue]):
    cluster = ClusterNameField()

    class Meta:
        model = Queue
        fields = ["id", "cluster", *fields_of(Queue)]


class EnvironmentSerializer(ConfigSerializer[Environment]):
    cluster = ClusterNameField()

    class Meta:
        model = Environment
        fields = ["id", "cluster", *fields_of(Environment)]


class ClusterItemFilter(filters.FilterSet):  # type: ignore[misc]
    cluster = filters.CharFilter("cluster__name")
    name = filters.CharFilter()
    is_default = filters.BooleanFilter()


class QueueViewSet(ConfigViewSet[Queue]):
    """The clusters' queues, for superusers."""

    serializer_class = QueueSerializer
    queryset = Queue.objects.select_related("cluster")
    filterset_class = ClusterItemFilter
    ordering_fields = ("id", "cluster", "name")


class EnvironmentViewSet(ConfigViewSet[Environment]):
    """The clusters' software environments, for superusers."""

    serializer_class = EnvironmentSerializer
    queryset = Environment.objects.select_related("cluster")
    filterset_class = ClusterItemFilter
    ordering_fields = ("id", "cluster", "name")
