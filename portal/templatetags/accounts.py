"""The form that adds an account, for each page on which a user may find that they need one."""

from typing import Any

from django import template
from django.contrib.auth.models import User

from portal.users.account_forms import NewAccountForm, available_clusters

register = template.Library()


@register.inclusion_tag("accounts/new.html")
def new_account_form(user: User, bound: NewAccountForm | None = None) -> dict[str, Any]:
    is_offered = bool(bound and bound.errors) or can_add_account(user)
    return {"form": (bound or NewAccountForm(user)) if is_offered else None}


@register.filter
def can_add_account(user: User) -> bool:
    return available_clusters(user).exists()
