"""Accounts, without their private keys, and each cluster's hourly usage."""

from typing import Any

from django import forms
from django.contrib import admin
from django.core.exceptions import ValidationError
from django.http import HttpRequest

from clusters.connections import accounts
from clusters.models import Account, Usage
from portal.admin.base import ReadOnlyMixin, RestrictedAdmin
from portal.users.account_forms import SettingsForm


class AccountForm(SettingsForm):
    def clean(self) -> dict[str, Any]:
        data = self.cleaned_data
        if "user" in data and "cluster" in data:
            why = Account(user=data["user"], cluster=data["cluster"]).forbidden
            if why:
                raise ValidationError(why)
        return data


class AccountAdmin(RestrictedAdmin[Account]):
    form = AccountForm
    list_display = ["__str__", "user", "cluster", "state", "reason"]
    list_filter = ["cluster", "status"]
    list_select_related = ["user", "cluster"]
    search_fields = ["username", "user__username"]
    view_on_site = False  # only its own user can open an account's page

    def get_fields(self, request: HttpRequest, obj: Account | None = None) -> list[Any]:
        state = ["state", "reason", "public_key"] if obj else []
        return ["user", "cluster", "username", "allocation", "workdir", *state]

    def get_readonly_fields(self, request: HttpRequest, obj: Account | None = None) -> list[Any]:
        if obj is None:
            return []
        # Only its user may change which login, directory and allocation the key is used with.
        others = [] if obj.user == request.user else ["username", "allocation", "workdir"]
        return ["user", "cluster", "state", "reason", "public_key", *others]

    @admin.display(description="status", ordering="status")
    def state(self, account: Account) -> str:
        return account.status_text

    @admin.display(description="problem")
    def reason(self, account: Account) -> str:
        return account.problem or account.test_failure

    def save_model(
        self, request: HttpRequest, obj: Account, form: forms.ModelForm[Account], change: bool
    ) -> None:
        if not change:
            obj.pk = accounts.create_account(**form.cleaned_data).pk
            return
        super().save_model(request, obj, form, change)
        if "username" in form.changed_data:
            accounts.reset_status(obj)


class UsageAdmin(ReadOnlyMixin, admin.ModelAdmin[Usage]):
    list_display = ["hour", "cluster", "logins", "scheduler_calls"]
    list_display_links = None
    list_filter = ["cluster"]
    list_select_related = ["cluster"]
    date_hierarchy = "hour"
