"""The templates that the admin provides. Users' own are private, and are not listed here."""

from typing import Any

from django import forms
from django.contrib.auth.models import User
from django.db.models import QuerySet
from django.http import HttpRequest

from experiments.models import Template
from experiments.services import saved_templates
from experiments.spec import SpecError, loads
from experiments.spec.yaml_writer import dumps
from portal.admin.base import MergingAdmin


class TemplateForm(forms.ModelForm[Template]):
    admin: User
    text = forms.CharField(
        label="Experiment file",
        widget=forms.Textarea({"rows": 22, "cols": 90, "spellcheck": "false"}),
        strip=False,
        help_text="YAML. It may lack name, cluster and command. Everyone sees all of it, env "
        "values included. For uploaded code, save it for everyone from the New experiment page.",
    )

    class Meta:
        model = Template
        fields = ["name", "description"]

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        if self.instance.pk:
            self.initial["text"] = dumps(self.instance.document)

    def clean_text(self) -> str:
        text: str = self.cleaned_data["text"]
        try:
            self.instance.document = loads(text)
            saved_templates.check_document(self.instance, self.admin)
        except SpecError as error:
            problems = [str(it).removeprefix("document").lstrip(".: ") for it in error.problems]
            raise forms.ValidationError(problems) from None
        return text

    def clean(self) -> None:
        if not self.errors.keys() & {"name", "description"}:
            named = {name: self.cleaned_data[name] for name in ("name", "description")}
            try:
                saved_templates.describe(Template(pk=self.instance.pk, **named))
            except SpecError as error:
                self.add_error(error.problems[0].field, error.problems[0].message)


class TemplateAdmin(MergingAdmin[Template]):
    """For superusers alone, as whoever submits a template runs its command under their login."""

    form = TemplateForm
    list_display = ["name", "description", "updated_at"]
    search_fields = ["name"]

    def get_queryset(self, request: HttpRequest) -> QuerySet[Template]:
        return Template.objects.restrict(request.user, "edit").filter(user=None)

    def get_form(self, request: HttpRequest, *args: Any, **kwargs: Any) -> Any:
        form: Any = super().get_form(request, *args, **kwargs)  # a new class for each request
        form.admin = request.user
        return form

    def changed_columns(self, form: forms.ModelForm[Template]) -> list[str]:
        from_text = ["document", "upload"] if "text" in form.changed_data else []
        return [*super().changed_columns(form), *from_text, "updated_at"]

    def has_add_permission(self, request: HttpRequest) -> bool:
        return bool(request.user.is_superuser)
