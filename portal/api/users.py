"""/users/, for superusers. Rights and passwords are set in the admin alone."""

from typing import Any

from django.contrib.admin.models import ADDITION
from django.contrib.auth.models import User
from django.db import IntegrityError, transaction
from django_filters import rest_framework as filters
from drf_spectacular.utils import extend_schema
from rest_framework import exceptions, serializers
from rest_framework.request import Request
from rest_framework.response import Response

from clusters.sites import setup
from portal.api.base import SUPERUSER_ONLY, BaseViewSet, StrictSerializer, validated
from portal.api.errors import Conflict

_NAMES = ("username", "first_name", "last_name", "email")
_TAKEN = "A user with that username already exists."


class UserSerializer(serializers.ModelSerializer[User]):
    class Meta:
        model = User
        fields = ["id", *_NAMES, "is_active", "is_staff", "is_superuser", "last_login"]


class NewUserSerializer(StrictSerializer, serializers.ModelSerializer[User]):
    class Meta:
        model = User
        fields = _NAMES

    def validate_username(self, username: str) -> str:
        if User.objects.filter(username__iexact=username).exists():
            raise exceptions.ValidationError(_TAKEN)
        return username


class ActivitySerializer(StrictSerializer):
    is_active = serializers.BooleanField()


class UserFilter(filters.FilterSet):  # type: ignore[misc]
    username = filters.CharFilter()
    is_active = filters.BooleanFilter()


class UserViewSet(BaseViewSet[User]):
    """The portal's users, for superusers."""

    permission_classes = SUPERUSER_ONLY
    serializer_class = UserSerializer
    queryset = User.objects.order_by("username")
    filterset_class = UserFilter
    ordering_fields = ("id", "username", "last_login")

    @extend_schema(request=NewUserSerializer, responses={201: UserSerializer})
    def create(self, request: Request) -> Response:
        """Add an ordinary user, with no password."""
        given = validated(NewUserSerializer, request.data)
        try:
            with transaction.atomic():
                user = User.objects.create_user(**given)
        except IntegrityError:
            raise exceptions.ValidationError({"username": _TAKEN}) from None
        setup.log_admin_action(self.user, user, "Through the API.", ADDITION)
        return self.created(UserSerializer(user).data)

    @extend_schema(request=ActivitySerializer)
    def partial_update(self, request: Request, pk: str) -> Response:
        """Deactivating a user ends their sessions, tokens and waiting runs."""
        user = self.get_object()
        given: dict[str, Any] = validated(ActivitySerializer, request.data, partial=True)
        if given.get("is_active", user.is_active) != user.is_active:
            if user == self.user:
                raise Conflict("You cannot deactivate yourself.")
            user.is_active = given["is_active"]
            user.save(update_fields=["is_active"])
            setup.log_admin_action(self.user, user, "Changed is_active.")
        return self.retrieve(request)
