"""Base classes and helpers for the admin."""

from collections.abc import Callable
from datetime import timedelta
from functools import wraps
from typing import Any, TypeVar

from django import forms
from django.contrib import admin
from django.core.exceptions import PermissionDenied
from django.db import models
from django.http import HttpRequest, HttpResponse
from django.template.response import TemplateResponse

from clusters.models.validators import read_walltime
from clusters.schedulers.checks import clock
from portal.forms import MergingForm
from portal.users.current import current_user

M = TypeVar("M", bound=models.Model)
View = Callable[..., HttpResponse]


class WalltimeField(forms.DurationField):
    """Django's own would read 10:00 as ten minutes, and 60 as one."""

    def prepare_value(self, value: Any) -> Any:
        return clock(int(value.total_seconds())) if isinstance(value, timedelta) else value

    def to_python(self, value: Any) -> timedelta | None:
        if isinstance(value, timedelta):
            return value
        return read_walltime(value) if value and value.strip() else None


class MergingAdmin(admin.ModelAdmin[M]):
    """Writes only what the person changed, since workers and other people write the rest."""

    def get_form(
        self, request: HttpRequest, obj: M | None = None, change: bool = False, **kwargs: Any
    ) -> type[forms.ModelForm[M]]:
        if obj is not None and not issubclass(self.form, MergingForm):
            kwargs["form"] = type(self.form.__name__, (self.form, MergingForm), {})
        return super().get_form(request, obj, change=change, **kwargs)

    def changed_columns(self, form: forms.ModelForm[M]) -> list[str]:
        return [it.name for it in self.opts.concrete_fields if it.name in form.changed_data]

    def save_model(
        self, request: HttpRequest, obj: M, form: forms.ModelForm[M], change: bool
    ) -> None:
        obj.save(update_fields=self.changed_columns(form) if change else None)


class RestrictedAdmin(MergingAdmin[M]):
    """Staff may change only `staff_fields`, since the others affect what runs as other users."""

    staff_fields: tuple[str, ...] = ()
    fixed_fields: tuple[str, ...] = ()  # once the row exists
    labels: dict[str, str] = {}
    formfield_overrides = {
        models.DurationField: {"form_class": WalltimeField},
        models.TextField: {"widget": forms.Textarea({"rows": 4, "cols": 80})},
        models.JSONField: {"widget": forms.Textarea({"rows": 3, "cols": 80})},
    }

    def get_form(
        self, request: HttpRequest, obj: M | None = None, change: bool = False, **kwargs: Any
    ) -> type[forms.ModelForm[M]]:
        # Disabled rather than left out, so that the model's checks can still name them.
        form = super().get_form(request, obj, change, labels=self.labels, **kwargs)
        for name, field in form.base_fields.items():
            is_editable = current_user(request).is_superuser or name in self.staff_fields
            field.disabled = not is_editable or (obj is not None and name in self.fixed_fields)
        return form

    def has_add_permission(self, request: HttpRequest) -> bool:
        return current_user(request).is_superuser

    def has_change_permission(self, request: HttpRequest, obj: M | None = None) -> bool:
        is_editable = bool(self.staff_fields) and super().has_change_permission(request, obj)
        return is_editable or current_user(request).is_superuser

    def has_delete_permission(self, request: HttpRequest, obj: M | None = None) -> bool:
        return current_user(request).is_superuser


class ReadOnlyMixin:
    def has_add_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False

    def has_change_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False


def superuser_required(view: View) -> View:
    @wraps(view)
    def checked(request: HttpRequest, **arguments: Any) -> HttpResponse:
        if not current_user(request).is_superuser:
            raise PermissionDenied
        return view(request, **arguments)

    return admin.site.admin_view(checked)


def render_page(
    request: HttpRequest, model: type[models.Model], name: str, title: str, **context: Any
) -> TemplateResponse:
    options = model._meta
    template = f"admin/{options.app_label}/{options.model_name}/{name}.html"
    context |= admin.site.each_context(request) | {"opts": options, "title": title}
    return TemplateResponse(request, template, context)
