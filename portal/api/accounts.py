"""/accounts/: the user's own logins, under the checks of the pages' forms."""

from typing import Any, TypeVar

from django import forms
from django.core.exceptions import ValidationError
from django.db import IntegrityError, transaction
from django.db.models import ProtectedError, QuerySet
from django.views.decorators.debug import sensitive_variables
from django_filters import rest_framework as filters
from drf_spectacular.utils import extend_schema, extend_schema_field
from rest_framework import mixins, serializers
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from clusters import selftest
from clusters.connections import accounts
from clusters.models import Account, Cluster
from clusters.sites.health import account_problems
from clusters.transports import keys
from clusters.worker import requests
from portal.api.base import BaseViewSet, PageURLField, StrictSerializer, validated
from portal.api.errors import Conflict
from portal.api.requests import RequestSerializer, accepted
from portal.users.account_forms import CertificateForm, KeyForm, SettingsForm

F = TypeVar("F", bound=forms.BaseForm)

_SETTINGS = ["username", "allocation", "workdir"]


class AccountTroubleSerializer(serializers.Serializer[Any]):
    level = serializers.CharField()
    title = serializers.CharField()
    detail = serializers.CharField()


class AccountSerializer(serializers.ModelSerializer[Account]):
    url = PageURLField()
    cluster = serializers.CharField()
    workdir = serializers.CharField(source="work_path")
    fingerprint = serializers.CharField(read_only=True)
    troubles = serializers.SerializerMethodField(help_text="What keeps the portal from working.")

    class Meta:
        model = Account
        fields = [
            *("id", "url", "cluster", *_SETTINGS),
            *("public_key", "fingerprint", "certificate", "status", "problem", "troubles"),
        ]

    @extend_schema_field(AccountTroubleSerializer(many=True))
    def get_troubles(self, account: Account) -> Any:
        return AccountTroubleSerializer(account_problems(account), many=True).data


class AccountSettingsSerializer(StrictSerializer, serializers.ModelSerializer[Account]):
    class Meta:
        model = Account
        fields = _SETTINGS


class NewAccountSerializer(AccountSettingsSerializer):
    cluster = serializers.CharField(help_text="Its name.")

    class Meta(AccountSettingsSerializer.Meta):
        fields = ["cluster", *_SETTINGS]


class KeySerializer(StrictSerializer):
    private_key = serializers.CharField(required=False, help_text="Leave out to have one made.")
    passphrase = serializers.CharField(required=False, allow_blank=True, trim_whitespace=False)


class CertificateSerializer(StrictSerializer):
    certificate = serializers.CharField(allow_blank=True, help_text="Empty removes it.")


class AccountFilter(filters.FilterSet):  # type: ignore[misc]
    cluster = filters.CharFilter("cluster__name")
    status = filters.MultipleChoiceFilter(choices=Account.Status.choices, distinct=False)


_request_schema = extend_schema(request=None, responses={202: RequestSerializer})


class AccountViewSet(mixins.DestroyModelMixin, BaseViewSet[Account]):
    """Your logins. Nobody else reaches them, not even a superuser."""

    serializer_class = AccountSerializer
    filterset_class = AccountFilter
    ordering_fields = ("id", "cluster", "username", "status")
    secret_actions = ("key",)

    def get_queryset(self) -> QuerySet[Account]:
        own = Account.objects.filter(user_id=self.user.pk)
        return own.select_related("cluster", "user", "lease")

    @extend_schema(request=NewAccountSerializer, responses={201: AccountSerializer})
    def create(self, request: Request) -> Response:
        """Add a login. Install its `public_key` on the cluster, then run the self-test."""
        given = validated(NewAccountSerializer, request.data)
        cluster = Cluster.objects.filter(name=given["cluster"]).first()
        if cluster is None:
            raise ValidationError({"cluster": f"There is no cluster {given['cluster']}."})
        if cluster.is_draft:
            raise ValidationError({"cluster": cluster.unfilled})
        if why := Account(user=self.user, cluster=cluster).forbidden:
            raise ValidationError({"cluster": why})
        settings = _require_valid(SettingsForm(given)).cleaned_data
        try:
            with transaction.atomic():
                account = accounts.create_account(self.user, cluster, **settings)
        except IntegrityError:
            raise ValidationError({"cluster": "You already have an account there."}) from None
        return self.created(self.get_serializer(account).data)

    @extend_schema(request=AccountSettingsSerializer)
    def partial_update(self, request: Request, pk: str) -> Response:
        """Change the login name, the default allocation or the work directory."""
        account = self.get_object()
        change_settings(account, validated(AccountSettingsSerializer, request.data, partial=True))
        return self.retrieve(request)

    def destroy(self, request: Request, *args: Any, **kwargs: Any) -> Response:
        """Remove a login under which no experiment has run."""
        try:
            return super().destroy(request, *args, **kwargs)
        except ProtectedError:
            raise Conflict(accounts.IN_USE) from None

    @extend_schema(request=KeySerializer)
    @action(["POST"], detail=True)
    @sensitive_variables()
    def key(self, request: Request, pk: str) -> Response:
        """Replace the key with your own, or with a new one. The private half is never shown."""
        account, given = self.get_object(), validated(KeySerializer, request.data)
        pair = _require_valid(KeyForm(given)).cleaned_data["pair"] if given else keys.generate_key()
        accounts.set_key(account, *pair)
        return self.retrieve(request)

    @extend_schema(request=CertificateSerializer)
    @action(["PUT"], detail=True)
    def certificate(self, request: Request, pk: str) -> Response:
        """Store the certificate that the site issued for this key."""
        account = self.get_object()
        _require_valid(
            CertificateForm(account, validated(CertificateSerializer, request.data))
        ).apply()
        return self.retrieve(request)

    @_request_schema
    @action(["POST"], detail=True, url_path="self-test")
    def self_test(self, request: Request, pk: str) -> Response:
        """Check the login step by step. It sends one job, which ends at once."""
        return accepted(request, requests.create(self.get_object(), selftest.SELF_TEST))

    @_request_schema
    @action(["POST"], detail=True, url_path="sign-in")
    def sign_in(self, request: Request, pk: str) -> Response:
        """Log in to a cluster that asks for a password or a one-time code."""
        return accepted(request, requests.create(self.get_object(), selftest.SIGN_IN))


def change_settings(account: Account, given: dict[str, Any]) -> None:
    present = {name: getattr(account, name) for name in _SETTINGS}
    _require_valid(SettingsForm(present | given, instance=account)).apply()


def _require_valid(form: F) -> F:
    if not form.is_valid():
        raise ValidationError(form.errors.as_data())
    return form
