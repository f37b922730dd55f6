"""/usage/: what the portal has asked of each cluster, for superusers."""

from django_filters import rest_framework as filters
from rest_framework import generics, serializers

from clusters.models import Usage
from experiments.api.base import SUPERUSERS


class UsageSerializer(serializers.ModelSerializer[Usage]):
    cluster = serializers.CharField()

    class Meta:
        model = Usage
        fields = ["cluster", "hour", "logins", "scheduler_calls"]


class UsageFilter(filters.FilterSet):  # type: ignore[misc]
    cluster = filters.CharFilter("cluster__name")
    since = filters.DateFilter("hour", "date__gte")
    until = filters.DateFilter("hour", "date__lte")


class Usages(generics.ListAPIView[Usage]):
    """Logins and scheduler calls by cluster and hour, newest first."""

    permission_classes = SUPERUSERS
    serializer_class = UsageSerializer
    queryset = Usage.objects.select_related("cluster").order_by("-hour", "id")
    filterset_class = UsageFilter
    ordering_fields = ("hour", "logins", "scheduler_calls")
