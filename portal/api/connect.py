"""/connect/: a cluster and an account from an ssh alias, or from an address."""

from typing import Any

from django.core.exceptions import PermissionDenied
from django.db import transaction
from drf_spectacular.utils import extend_schema
from rest_framework import exceptions, serializers
from rest_framework.request import Request
from rest_framework.response import Response

from clusters import schedulers
from clusters.models import Account
from clusters.sites import connecting
from portal.api.accounts import AccountSerializer, change_settings
from portal.api.base import BaseAPIView, StrictSerializer, validated
from portal.api.requests import RequestSerializer, accepted
from portal.users import machine_user

_ACCOUNT_SETTINGS = ("allocation", "workdir")


class ConnectInfoSerializer(serializers.Serializer[Any]):
    unix_user = serializers.CharField(
        allow_null=True,
        help_text="UID@HOST whose ssh set-up an alias would use. Null if you may not give one.",
    )


class BaseConnectSerializer(StrictSerializer):
    name = serializers.SlugField(required=False, max_length=50, help_text="The cluster's.")
    allocation = serializers.CharField(required=False, allow_blank=True)
    workdir = serializers.CharField(required=False, allow_blank=True, help_text="Your account's.")


class AliasSerializer(BaseConnectSerializer):
    alias = serializers.CharField(max_length=253, help_text="What you would give to `ssh`.")
    ssh_config = serializers.RegexField(
        r"\A/", required=False, max_length=1000, help_text="The absolute path for `ssh -F`."
    )
    ssh_agent = serializers.RegexField(
        r"\A/", required=False, max_length=1000, help_text="Your SSH_AUTH_SOCK."
    )
    scheduler = serializers.ChoiceField(
        schedulers.NAMES, required=False, help_text="By default, the one that is found."
    )


class HostSerializer(BaseConnectSerializer):
    username = serializers.CharField(help_text="Your login name there.")
    host = serializers.CharField()
    port = serializers.IntegerField(required=False)
    host_keys = serializers.CharField(help_text="Those that you trust, as in known_hosts.")
    jump_host = serializers.CharField(required=False)
    jump_port = serializers.IntegerField(required=False)
    jump_host_keys = serializers.CharField(required=False)


class ConnectView(BaseAPIView):
    @extend_schema(responses=ConnectInfoSerializer)
    def get(self, request: Request) -> Response:
        """Whether you may connect by an alias."""
        may = machine_user.is_machine_user(self.user)
        return Response({"unix_user": machine_user.unix_user() if may else None})

    @extend_schema(request=AliasSerializer, responses={202: RequestSerializer})
    def post(self, request: Request) -> Response:
        """Add the cluster behind an ssh alias, with your account, and start the self-test.

        Only for the user who runs `qboard serve`. A repeat finds the cluster, and tests it again.
        """
        if not self.user.is_superuser:
            raise exceptions.PermissionDenied("Only a superuser may add a cluster.")
        given = validated(AliasSerializer, request.data)
        if not machine_user.is_machine_user(self.user):
            raise exceptions.PermissionDenied(machine_user.REFUSAL)
        with transaction.atomic():
            account = connecting.connect_alias(
                self.user,
                given["alias"],
                name=given.get("name", ""),
                config=given.get("ssh_config", ""),
                agent=given.get("ssh_agent", ""),
            )
            _apply_settings(account, given)
            task = connecting.start_self_test(account, given.get("scheduler", ""))
        return accepted(request, task)


class ConnectHostView(BaseAPIView):
    @extend_schema(request=HostSerializer, responses=AccountSerializer)
    @transaction.atomic
    def post(self, request: Request) -> Response:
        """Give your account on the cluster that has one of these host keys.

        For a superuser, a cluster that the portal lacks is added. Install the account's
        `public_key` and run its self-test, which then finds the scheduler and the queues.
        """
        given = validated(HostSerializer, request.data)
        address = connecting.Address(
            **{it: given[it] for it in given if it.startswith(("host", "port", "jump_"))}
        )
        try:
            account = connecting.connect_host(
                self.user, address, given["username"], given.get("name", "")
            )
        except PermissionDenied as error:
            raise exceptions.PermissionDenied(str(error)) from None
        _apply_settings(account, given)
        account.refresh_from_db()
        return Response(AccountSerializer(account, context={"request": request}).data)


def _apply_settings(account: Account, given: dict[str, Any]) -> None:
    change_settings(account, {it: given[it] for it in _ACCOUNT_SETTINGS if it in given})
