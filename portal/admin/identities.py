from typing import Any

from django.conf import settings
from django.contrib.auth.models import User
from django.db.models import QuerySet
from django.http import HttpRequest

from portal.admin.base import MergingAdmin
from portal.admin.users import replace_keys
from portal.models import Identity
from portal.users import revocations


class IdentityAdmin(MergingAdmin[Identity]):
    list_display = ["user", "subject", "issuer", "confirmed_at"]
    list_select_related = ["user"]
    search_fields = ["user__username", "subject"]

    def get_changeform_initial_data(self, request: HttpRequest) -> dict[str, Any]:
        return {"issuer": settings.OIDC_ISSUER}

    def save_model(self, request: HttpRequest, obj: Identity, form: Any, change: bool) -> None:
        old = Identity.objects.filter(pk=obj.pk).first()
        super().save_model(request, obj, form, change)
        if old and form.has_changed():
            revocations.record(identity=revocations.identity_key(old))
            Identity.objects.filter(pk=obj.pk).update(encrypted_refresh_token="")
            _sign_out_if_locked_out(request, old.user)
        if form.has_changed() and obj.user != request.user:
            replace_keys(request, obj.user, "changed your single sign-on identity")

    def delete_model(self, request: HttpRequest, obj: Identity) -> None:
        obj.delete()
        _sign_out_if_locked_out(request, obj.user)

    def delete_queryset(self, request: HttpRequest, queryset: QuerySet[Identity]) -> None:
        for identity in queryset:
            self.delete_model(request, identity)

    def has_module_permission(self, request: HttpRequest, obj: Identity | None = None) -> bool:
        """Whoever can edit an identity can sign in as anybody."""
        return getattr(request.user, "is_superuser", False)

    has_view_permission = has_add_permission = has_module_permission
    has_change_permission = has_delete_permission = has_module_permission


def _sign_out_if_locked_out(request: HttpRequest, user: User) -> None:
    """With no identity and no password, nothing else would end their sessions and tokens."""
    can_sign_in = user.has_usable_password() or Identity.objects.filter(user=user).exists()
    if not can_sign_in and user != request.user:
        user.set_unusable_password()  # a new one, which counts as a reset
        user.save(update_fields=["password"])
