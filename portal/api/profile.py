"""/profile/"""

from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from portal.api.base import BaseAPIView, StrictSerializer, validated
from portal.users import profiles


class ProfileChangeSerializer(StrictSerializer):
    first_name = serializers.CharField(max_length=150, allow_blank=True, required=False)
    last_name = serializers.CharField(max_length=150, allow_blank=True, required=False)
    email = serializers.EmailField(max_length=254, allow_blank=True, required=False)
    time_zone = serializers.CharField(
        max_length=64,
        allow_blank=True,
        required=False,
        help_text="For the pages, such as `Europe/Berlin`. Empty for the portal's own.",
    )


class ProfileSerializer(serializers.Serializer[dict[str, str]]):
    username = serializers.CharField()
    first_name = serializers.CharField(allow_blank=True)
    last_name = serializers.CharField(allow_blank=True)
    email = serializers.CharField(allow_blank=True)
    time_zone = serializers.CharField(allow_blank=True)


class ProfileView(BaseAPIView):
    @extend_schema(responses=ProfileSerializer)
    def get(self, request: Request) -> Response:
        """Who you are."""
        return Response(ProfileSerializer(profiles.read(self.user)).data)

    @extend_schema(request=ProfileChangeSerializer, responses=ProfileSerializer)
    def patch(self, request: Request) -> Response:
        """Change your name, e-mail address or time zone."""
        profiles.change(self.user, validated(ProfileChangeSerializer, request.data))
        return self.get(request)
