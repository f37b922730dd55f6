from typing import Any

from django.conf import settings
from django.contrib import admin
from django.http import HttpRequest

from experiments.admin.people import replace_keys
from portal.models import Identity


@admin.register(Identity)
class IdentityAdmin(admin.ModelAdmin[Identity]):
    list_display = ["user", "subject", "issuer"]
    list_select_related = ["user"]
    search_fields = ["user__username", "subject"]

    def get_changeform_initial_data(self, request: HttpRequest) -> dict[str, Any]:
        return {"issuer": settings.OIDC_ISSUER}

    def save_model(self, request: HttpRequest, obj: Identity, form: Any, change: bool) -> None:
        super().save_model(request, obj, form, change)
        if form.has_changed() and obj.user != request.user:
            replace_keys(request, obj.user)

    def has_module_permission(self, request: HttpRequest, obj: Identity | None = None) -> bool:
        """Whoever can edit an identity can sign in as anybody."""
        return getattr(request.user, "is_superuser", False)

    has_view_permission = has_add_permission = has_module_permission
    has_change_permission = has_delete_permission = has_module_permission
