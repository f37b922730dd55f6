"""/overview/"""

from typing import Any

from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from experiments.models import Experiment
from experiments.queries import overview
from portal.api.base import BaseAPIView, PageURLField


class FailureSerializer(serializers.ModelSerializer[Experiment]):
    url = PageURLField()

    class Meta:
        model = Experiment
        fields = ["id", "url", "name", "reason", "message", "finished_at"]


class TroubleSerializer(serializers.Serializer[Any]):
    title = serializers.CharField()
    detail = serializers.CharField()


class ClusterHealthSerializer(serializers.Serializer[Any]):
    cluster = serializers.CharField(source="account.cluster")
    account = serializers.IntegerField(source="account.pk")
    level = serializers.CharField(help_text="ok, untested, warning or error.")
    status = serializers.CharField()
    troubles = TroubleSerializer(many=True)
    running = serializers.IntegerField()
    queued = serializers.IntegerField()
    checked_at = serializers.DateTimeField(allow_null=True)


class OverviewSerializer(serializers.Serializer[Any]):
    experiments = serializers.DictField(child=serializers.IntegerField())
    runs = serializers.DictField(child=serializers.IntegerField())
    needs_me = serializers.IntegerField(help_text="Failures, and troubles with your accounts.")
    failed = serializers.IntegerField(help_text="Yours, in the last 7 days, and not archived.")
    failures = FailureSerializer(many=True, help_text="The latest of them.")
    clusters = ClusterHealthSerializer(many=True)


class OverviewView(BaseAPIView):
    @extend_schema(operation_id="overview", responses=OverviewSerializer)
    def get(self, request: Request) -> Response:
        """Unfinished experiments and runs by state, what needs you, and your clusters' health."""
        found = overview.overview(self.user)
        return Response(OverviewSerializer(found, context={"request": request}).data)
