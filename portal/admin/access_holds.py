"""Reviewing each user's access after a restore."""

from django.contrib import admin, messages
from django.db.models import QuerySet
from django.http import HttpRequest
from django.urls import reverse
from django.utils.html import format_html

from clusters.text import counted
from portal.admin.base import ReadOnlyMixin
from portal.models import AccessHold
from portal.users.current import current_user


class AccessHoldAdmin(ReadOnlyMixin, admin.ModelAdmin[AccessHold]):
    list_display = ["person", "rights", "projects", "has_password"]
    list_display_links = None
    list_select_related = ["user"]
    ordering = ["user__username"]
    search_fields = ["user__username"]
    actions = ["release"]

    def has_module_permission(self, request: HttpRequest, obj: AccessHold | None = None) -> bool:
        return getattr(request.user, "is_superuser", False)

    has_view_permission = has_module_permission

    def has_delete_permission(self, request: HttpRequest, obj: AccessHold | None = None) -> bool:
        return current_user(request).is_superuser  # deleting a user deletes their hold

    @admin.action(description="Confirm this access, and let them sign in", permissions=["delete"])
    def release(self, request: HttpRequest, holds: QuerySet[AccessHold]) -> None:
        self.log_deletions(request, holds)
        messages.success(request, f"{counted(holds.delete()[0], 'user')} can sign in again.")

    @admin.display(description="user")
    def person(self, hold: AccessHold) -> str:
        link = reverse("admin:auth_user_change", args=[hold.user_id])
        return format_html('<a href="{}">{}</a>', link, hold.user)

    @admin.display
    def rights(self, hold: AccessHold) -> str:
        user = hold.user
        flags = {"inactive": not user.is_active, "staff": user.is_staff, "admin": user.is_superuser}
        return ", ".join([*filter(flags.get, flags), *map(str, user.groups.all())])

    @admin.display
    def projects(self, hold: AccessHold) -> str:
        shared = hold.user.memberships.filter(project__private_to=None).select_related("project")
        return ", ".join(f"{it.project} ({it.role})" for it in shared)

    @admin.display(description="has a password", boolean=True)
    def has_password(self, hold: AccessHold) -> bool:
        return bool(hold.user.password) and hold.user.has_usable_password()
