"""Projects, users and tokens, with no way for one person to take over another's cluster login."""

from typing import Any

from django import forms
from django.contrib import admin, messages
from django.contrib.auth import admin as auth
from django.contrib.auth.models import User
from django.core.exceptions import PermissionDenied
from django.db import transaction
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse

from clusters import accounts
from clusters.admin.base import ReadOnly
from clusters.models import Cluster
from clusters.transports import keys
from clusters.views import signed_in
from experiments.models import Membership, Project
from experiments.models.deletion import DeletedExperiment  # noqa: F401


class MemberInline(admin.TabularInline[Membership, Project]):
    model = Membership
    autocomplete_fields = ["user"]
    extra = 1


class ProjectForm(forms.ModelForm[Project]):
    def clean_name(self) -> str:
        name: str = self.cleaned_data["name"]
        if name.startswith("~"):
            raise forms.ValidationError("Names that start with ~ are those of private projects.")
        return name


class ProjectAdmin(admin.ModelAdmin[Project]):
    form = ProjectForm
    fields = ["name"]
    inlines = [MemberInline]
    list_display = ["name", "members"]
    search_fields = ["name", "memberships__user__username"]

    def get_queryset(self, request: HttpRequest) -> QuerySet[Project]:
        shared = Project.objects.filter(private_to=None)
        return shared.prefetch_related("memberships__user")

    @admin.display
    def members(self, project: Project) -> str:
        return ", ".join(f"{member.user} ({member.role})" for member in project.memberships.all())


class UserAdmin(auth.UserAdmin[User]):
    def get_readonly_fields(self, request: HttpRequest, obj: User | None = None) -> list[str]:
        rights = ["is_staff", "is_superuser", "groups", "user_permissions"]
        return [] if signed_in(request).is_superuser else rights

    def has_change_permission(self, request: HttpRequest, obj: User | None = None) -> bool:
        outranked = obj is not None and obj.is_superuser and not signed_in(request).is_superuser
        return not outranked and super().has_change_permission(request, obj)

    @transaction.atomic
    def user_change_password(
        self, request: HttpRequest, id: str, form_url: str = ""
    ) -> HttpResponse:
        """Whoever sets another's password could sign in as them, so their keys are replaced."""
        user = self.get_object(request, id)
        if user is None or user == request.user:
            return super().user_change_password(request, id, form_url)
        if not signed_in(request).is_superuser:
            raise PermissionDenied
        response = super().user_change_password(request, id, form_url)
        is_set = user.password != User.objects.get(pk=user.pk).password
        if keyed := user.accounts.filter(cluster__transport=Cluster.Transport.SSH):
            for account in keyed if is_set else ():
                accounts.set_key(account, *keys.generate_key())
            messages.warning(
                request,
                f"A password that you set replaces the keys of {', '.join(map(str, keyed))}, so "
                f"that it opens no cluster. {user} must then install the new public keys.",
            )
        return response


class TokenAdmin(ReadOnly, admin.ModelAdmin[Any]):
    """A token can be revoked here. Only its user can make one."""

    fields = ["user", "created", "expiry"]
    list_display = ["user", "created", "expiry"]
    search_fields = ["user__username"]

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return signed_in(request).has_perm("knox.delete_authtoken")
