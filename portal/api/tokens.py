"""/me/ and /tokens/"""

from typing import Any

from django.db.models import QuerySet
from django.utils.cache import add_never_cache_headers
from django.views.decorators.debug import sensitive_variables
from django_filters import rest_framework as filters
from drf_spectacular.utils import extend_schema
from rest_framework import mixins, serializers
from rest_framework.request import Request
from rest_framework.response import Response

from experiments.models.api import Token
from portal.api.base import BaseAPIView, BaseViewSet, StrictSerializer, validated
from portal.users import tokens


class TokenSerializer(StrictSerializer, serializers.ModelSerializer[Token]):
    expired = serializers.BooleanField(read_only=True)

    class Meta:
        model = Token
        fields = ["id", "name", "read_only", "created_at", "expires_at", "expired", "last_used_at"]
        read_only_fields = ["created_at", "last_used_at"]
        extra_kwargs = {
            "expires_at": {"help_text": "By default, when the token that asks expires, if ever."},
            "last_used_at": {"help_text": "To within five minutes."},
        }


class NewTokenSerializer(TokenSerializer):
    secret = serializers.CharField(allow_null=True, help_text="Given once: null in a replay.")

    class Meta(TokenSerializer.Meta):
        fields = [*TokenSerializer.Meta.fields, "secret"]


class MeSerializer(serializers.Serializer[Any]):
    id = serializers.IntegerField(source="user.pk")
    username = serializers.CharField(source="user.username")
    is_superuser = serializers.BooleanField(source="user.is_superuser")
    token = TokenSerializer(source="auth", allow_null=True, help_text="Null for a session.")


class TokenFilter(filters.FilterSet):  # type: ignore[misc]
    name = filters.CharFilter()
    read_only = filters.BooleanFilter()


class MeView(BaseAPIView):
    @extend_schema(responses=MeSerializer)
    def get(self, request: Request) -> Response:
        """Who is asking, and with which token."""
        return Response(MeSerializer(request).data)


class TokenViewSet(mixins.DestroyModelMixin, BaseViewSet[Token]):
    """Your API tokens."""

    serializer_class = TokenSerializer
    filterset_class = TokenFilter
    ordering_fields = ("id", "name", "expires_at", "last_used_at")
    secret_fields = ("secret",)

    def get_queryset(self) -> QuerySet[Token]:
        return Token.objects.filter(user_id=self.user.pk)

    def destroy(self, request: Request, *args: Any, **kwargs: Any) -> Response:
        """Revoke a token, and those that it made, unless it or one of them asks."""
        tokens.revoke(self.get_object(), request.auth if isinstance(request.auth, Token) else None)
        return Response(status=204)

    @extend_schema(responses={201: NewTokenSerializer})
    @sensitive_variables()
    def create(self, request: Request) -> Response:
        """Make a token. It cannot outlive the one that asks for it."""
        current_token = request.auth if isinstance(request.auth, Token) else None
        token, secret = tokens.issue(
            self.user, by=current_token, **validated(TokenSerializer, request.data)
        )
        response = self.created({**TokenSerializer(token).data, "secret": secret})
        add_never_cache_headers(response)
        return response
