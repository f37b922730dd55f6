"""/experiments/{id}/groups/"""

from collections.abc import Sequence
from typing import Any

from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from experiments.models import Experiment
from experiments.objective import standings
from experiments.objective.standings import Group, Standings
from experiments.queries import groups
from portal.api.base import BaseViewSet
from portal.api.exports import RunsQuerySerializer, run_query


def _ids(help_text: str) -> serializers.ListField:
    return serializers.ListField(child=serializers.IntegerField(), help_text=help_text)


class GroupSummarySerializer(serializers.Serializer[Group]):
    id = serializers.IntegerField(source="number", help_text="The `number` of its first run.")
    label = serializers.CharField()  # type: ignore[assignment]
    count = serializers.IntegerField(help_text="How many of its runs have a finite objective.")
    mean = serializers.FloatField(allow_null=True)
    std = serializers.FloatField(allow_null=True, help_text="The sample's. It needs two results.")
    runs = _ids("All its runs.")
    failed = _ids("Those that ended with no finite objective.")
    unfinished = _ids("Those that have not ended.")
    best_run = serializers.IntegerField(allow_null=True)
    note = serializers.CharField(allow_blank=True, help_text="On the runs that did not succeed.")


class GroupSerializer(GroupSummarySerializer):
    rank = serializers.IntegerField(allow_null=True)
    params = serializers.SerializerMethodField(help_text="Those that its runs share.")
    p_value = serializers.SerializerMethodField(
        help_text="Of the best group only: Welch's t-test against the second."
    )
    warning = serializers.SerializerMethodField(
        help_text="Of the best group only: says so if the second cannot be told apart from it."
    )

    def get_params(self, group: Group) -> dict[str, Any]:
        return dict(self.context["settings"].get(group.number, {}))

    def get_p_value(self, group: Group) -> float | None:
        leaders = self._leaders(group)
        return standings.p_value(*leaders) if len(leaders) == 2 else None

    def get_warning(self, group: Group) -> str:
        return standings.verdict(self._leaders(group))

    def _leaders(self, group: Group) -> Sequence[Group]:
        return self.context["leaders"] if group.rank == 1 else ()


class GroupsMixin(BaseViewSet[Experiment]):
    @extend_schema(parameters=[RunsQuerySerializer], responses=GroupSerializer(many=True))
    @action(detail=True, filterset_class=None)
    def groups(self, request: Request, pk: str) -> Response:
        """Runs that differ only in their seed or in marked parameters, the best group first."""
        ranked = Standings(self.get_object())
        with run_query(request) as query:
            selection: Any = groups.select(query, ranked)
        page: Any = self.paginate_queryset(selection)
        context = {"settings": standings.settings(page), "leaders": ranked.leaders()}
        return self.get_paginated_response(GroupSerializer(page, many=True, context=context).data)
