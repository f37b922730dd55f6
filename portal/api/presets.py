"""/presets/, for superusers."""

from typing import Any

from django.contrib.admin.models import ADDITION
from django.urls import reverse
from drf_spectacular.utils import extend_schema
from rest_framework import exceptions, serializers
from rest_framework.request import Request
from rest_framework.response import Response

from clusters import presets
from clusters.sites import setup
from portal.api.base import SUPERUSER_ONLY, BaseAPIView, StrictSerializer, validated
from portal.api.clusters import ClusterSerializer
from portal.api.formats import Pagination


class PresetSerializer(serializers.Serializer[Any]):
    name = serializers.CharField()
    description = serializers.CharField()
    text = serializers.CharField()


class PresetChoiceSerializer(StrictSerializer):
    preset = serializers.ChoiceField(presets.names(), required=False)
    text = serializers.CharField(
        required=False, trim_whitespace=False, help_text="Or a preset of your own, as YAML."
    )
    name = serializers.SlugField(required=False, max_length=50, help_text="Replaces the preset's.")
    host = serializers.CharField(required=False, help_text="Replaces the preset's.")

    def validate(self, given: dict[str, str]) -> dict[str, str]:
        if ("preset" in given) == ("text" in given):
            raise exceptions.ValidationError({"preset": "Give either `preset` or `text`."})
        return given


class PresetsView(BaseAPIView):
    permission_classes = SUPERUSER_ONLY
    pagination_class = Pagination

    @extend_schema(responses=PresetSerializer(many=True))
    def get(self, request: Request) -> Response:
        """The site descriptions that come with the portal."""
        shipped = [
            {"name": name, "description": about, "text": presets.shipped(name).decode()}
            for name, about in presets.descriptions().items()
        ]
        pages = Pagination()
        return pages.get_paginated_response(pages.paginate_queryset(shipped, request))

    @extend_schema(request=PresetChoiceSerializer, responses={201: ClusterSerializer})
    def post(self, request: Request) -> Response:
        """Add a cluster from a preset. Its environments will run under users' logins."""
        given = validated(PresetChoiceSerializer, request.data)
        field = "text" if "text" in given else "preset"
        source = given.pop(field)
        raw = source.encode() if field == "text" else presets.shipped(source)
        try:
            cluster = presets.load(raw, **given)
        except presets.PresetError as error:
            raise exceptions.ValidationError({field: str(error)}) from None
        setup.log_admin_action(self.user, cluster, "From a preset.", ADDITION)
        location = request.build_absolute_uri(reverse("api:cluster-detail", args=[cluster.pk]))
        shown = ClusterSerializer(cluster, context={"request": request}).data
        return Response(shown, 201, headers={"Location": location})
