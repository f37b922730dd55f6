from typing import Any

from django.contrib import admin
from django.http import HttpRequest

from experiments.models.api import Token
from portal.admin.base import ReadOnlyMixin
from portal.users.current import current_user


class TokenAdmin(ReadOnlyMixin, admin.ModelAdmin[Token]):
    """A token can be revoked here. Only its user can make one."""

    fields = ["name", "user", "read_only", "created_at", "expires_at", "last_used_at"]
    list_display = ["name", "user", "read_only", "created_at", "expires_at", "last_used_at"]
    list_filter = ["read_only"]
    search_fields = ["name", "user__username"]

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return current_user(request).has_perm("experiments.delete_token")
