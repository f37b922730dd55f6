"""/attach/: follow jobs that were sent by hand."""

from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from experiments.services import attachment
from portal.api.base import BaseAPIView, StrictSerializer, validated
from portal.api.requests import RequestSerializer, accepted


class AttachableJobsSerializer(StrictSerializer):
    cluster = serializers.CharField()


class AttachmentSerializer(AttachableJobsSerializer):
    job = serializers.CharField(
        max_length=200, help_text="The scheduler's id of a job, an array or one of its tasks."
    )
    name = serializers.CharField(default="", allow_blank=True, help_text="By default, the job's.")
    project = serializers.CharField(default="", allow_blank=True)
    directory = serializers.CharField(
        default="",
        allow_blank=True,
        help_text="Where its metrics files are. By default, its working directory.",
    )


class AttachView(BaseAPIView):
    @extend_schema(request=AttachmentSerializer, responses={202: RequestSerializer})
    def post(self, request: Request) -> Response:
        """Have the worker attach one of your jobs. The result has the id of its `experiment`."""
        given = validated(AttachmentSerializer, request.data)
        return accepted(request, attachment.attach(self.user, **given))


class AttachableJobsView(BaseAPIView):
    @extend_schema(request=AttachableJobsSerializer, responses={202: RequestSerializer})
    def post(self, request: Request) -> Response:
        """Have the worker list the jobs that you sent by hand. The result has `jobs`."""
        given = validated(AttachableJobsSerializer, request.data)
        return accepted(request, attachment.offer(self.user, **given))
