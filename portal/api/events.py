"""/events/"""

from django.db.models import QuerySet
from django_filters import rest_framework as filters
from rest_framework import serializers

from experiments.models import Event
from portal.api.base import BaseViewSet
from portal.api.filters import IdFilter


class EventSerializer(serializers.ModelSerializer[Event]):
    user = serializers.CharField(allow_null=True, help_text="Null when the portal acted.")

    class Meta:
        model = Event
        fields = ["id", "at", "experiment", "run", "job", "user", "kind", "message"]


class EventFilter(filters.FilterSet):  # type: ignore[misc]
    experiment = IdFilter("experiment_id")
    run = IdFilter("run_id")
    job = IdFilter("job_id")
    after = IdFilter("id")
    after.lookup_expr = "gt"
    kind = filters.CharFilter()
    user = filters.CharFilter("user__username")


class EventViewSet(BaseViewSet[Event]):
    """Each change of state and each action, oldest first. `after` takes an event's id."""

    serializer_class = EventSerializer
    filterset_class = EventFilter
    ordering_fields = ("id", "at")

    def get_queryset(self) -> QuerySet[Event]:
        return Event.objects.restrict(self.user).select_related("user")
