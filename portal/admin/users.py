"""Projects and users, with no way for one person to take over another's cluster login."""

from collections.abc import Collection
from typing import Any

from django import forms
from django.contrib import admin, messages
from django.contrib.admin.utils import unquote
from django.contrib.auth import admin as auth
from django.contrib.auth.forms import UserChangeForm
from django.contrib.auth.models import Group, User
from django.core.exceptions import PermissionDenied
from django.db import transaction
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.utils import timezone

from clusters.connections import accounts
from experiments.models import Membership, Project, Role
from experiments.models.deletion import DeletedExperiment
from experiments.notifications.create import notify_account
from experiments.services import locks, projects
from experiments.spec import SpecError
from portal.admin.base import MergingAdmin, ReadOnlyMixin
from portal.forms import MergingForm
from portal.users import tokens
from portal.users.current import current_user
from portal.users.revocations import RIGHTS

_ONLY_ADMIN = "the portal's only administrator, and it needs one. Make another superuser first."


class MemberFormSet(forms.BaseInlineFormSet[Membership, Project, forms.ModelForm[Membership]]):
    def clean(self) -> None:
        super().clean()
        if any(self.errors):
            return
        owners: set[User] = set()
        if self.instance.pk:  # the admin's transaction keeps this lock until it has saved
            with locks.project(Project(pk=self.instance.pk)):
                edited = [form.instance.pk for form in self.initial_forms if form.has_changed()]
                others = self.instance.memberships.filter(role=Role.OWNER).exclude(pk__in=edited)
                owners = {member.user for member in others}
        changed = (form.cleaned_data for form in self.forms if form.has_changed())
        owners |= {
            it["user"] for it in changed if it.get("role") == Role.OWNER and not it.get("DELETE")
        }
        if not any(owner.is_active for owner in owners):
            raise forms.ValidationError("A project needs an owner who is an active user.")


class MembershipForm(MergingForm, forms.ModelForm[Membership]):
    pass


class MemberInline(admin.TabularInline[Membership, Project]):
    model = Membership
    form = MembershipForm
    formset = MemberFormSet
    autocomplete_fields = ["user"]
    extra = 1


class ProjectAdminForm(forms.ModelForm[Project]):
    def clean_name(self) -> str:
        try:
            return projects.free_name(self.instance, self.cleaned_data["name"])
        except SpecError as error:
            raise forms.ValidationError(error.problems[0].message) from None


class ProjectAdmin(MergingAdmin[Project]):
    form = ProjectAdminForm
    fields = ["name", "description"]
    view_on_site = False  # its page is for its members
    inlines = [MemberInline]
    list_display = ["name", "members"]
    search_fields = ["name", "memberships__user__username"]

    def get_queryset(self, request: HttpRequest) -> QuerySet[Project]:
        shared = Project.objects.filter(private_to=None)
        return shared.prefetch_related("memberships__user")

    @admin.display
    def members(self, project: Project) -> str:
        return ", ".join(f"{member.user} ({member.role})" for member in project.memberships.all())


class GroupAdmin(MergingAdmin[Group], auth.GroupAdmin):
    pass


class UserForm(UserChangeForm):  # type: ignore[type-arg]
    def clean(self) -> dict[str, Any]:
        given = self.cleaned_data
        lost = [it for it in RIGHTS if it in self.changed_data and not given.get(it)]
        if lost and _are_the_only_admins([self.instance.pk]):
            self.add_error(lost[0], f"{self.instance} is {_ONLY_ADMIN}")
        return given


def _are_the_only_admins(ids: Collection[int]) -> bool:
    admins = User.objects.select_for_update().filter(**dict.fromkeys(RIGHTS, True))
    with transaction.atomic():
        found = set(admins.values_list("pk", flat=True))
    return bool(found) and found <= set(ids)


class UserAdmin(MergingAdmin[User], auth.UserAdmin[User]):
    form = UserForm

    def get_object(self, request: HttpRequest, *args: Any, **kwargs: Any) -> User | None:
        user = super().get_object(request, *args, **kwargs)
        if user is not None and user == request.user:
            tokens.mark_own_password_change(user)
        return user

    def get_readonly_fields(self, request: HttpRequest, obj: User | None = None) -> list[str]:
        rights = ["is_staff", "is_superuser", "groups", "user_permissions"]
        return ["date_joined", *([] if current_user(request).is_superuser else rights)]

    def has_change_permission(self, request: HttpRequest, obj: User | None = None) -> bool:
        is_protected = (
            obj is not None and obj.is_superuser and not current_user(request).is_superuser
        )
        return not is_protected and super().has_change_permission(request, obj)

    def get_deleted_objects(self, objs: Any, request: HttpRequest) -> Any:
        *listed, protected = super().get_deleted_objects(objs, request)
        owners = Membership.objects.filter(role=Role.OWNER, project__private_to=None)
        kept = owners.filter(user__is_active=True).exclude(user__in=objs).values("project")
        last = owners.filter(user__in=objs).exclude(project__in=kept)
        protected = [*protected, *(f"Project {it.project}: no other owner" for it in last)]
        if _are_the_only_admins([it.pk for it in objs]):
            protected.append(f"This is {_ONLY_ADMIN}")
        return *listed, protected

    @transaction.atomic
    def user_change_password(
        self, request: HttpRequest, id: str, form_url: str = ""
    ) -> HttpResponse:
        user = self.get_object(request, unquote(id))
        if user is None or user == request.user:
            return super().user_change_password(request, id, form_url)
        if not current_user(request).is_superuser:
            raise PermissionDenied
        response = super().user_change_password(request, id, form_url)
        if user.password != User.objects.get(pk=user.pk).password:
            messages.info(request, f"The sessions and API tokens of {user} have ended.")
            replace_keys(request, user, "reset your password")
        elif request.method == "GET" and user.accounts.exists():
            messages.warning(
                request,
                f"A new password replaces the keys of {user}'s cluster accounts. Their experiments "
                "wait until they have installed the new SSH keys.",
            )
        return response


def replace_keys(request: HttpRequest, user: User, deed: str) -> None:
    """An admin who sets a user's password or identity could sign in with it and use the keys."""
    if held := user.accounts.exclude(encrypted_key=""):
        for account in held:
            accounts.revoke_key(account, f"An administrator {deed} on {timezone.now():%Y-%m-%d}.")
            account.refresh_from_db()
            notify_account(account, account.problem)
        messages.warning(
            request,
            f"The SSH keys of {', '.join(map(str, held))} were replaced, so that nobody but {user} "
            "can reach those clusters. Their pages now ask them to install the new keys.",
        )


class DeletedExperimentAdmin(ReadOnlyMixin, admin.ModelAdmin[DeletedExperiment]):
    exclude = ["is_swept"]
    list_display = ["id", "name", "submitter", "project_name", "user", "at", "files_removed"]
    list_select_related = ["user"]
    search_fields = ["name", "submitter", "project_name"]

    def get_queryset(self, request: HttpRequest) -> QuerySet[DeletedExperiment]:
        return DeletedExperiment.visible_to(current_user(request))
