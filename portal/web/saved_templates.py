"""Saving the form as a template, and the page that renames and deletes templates."""

from django import forms
from django.contrib import messages
from django.core.exceptions import PermissionDenied
from django.http import HttpRequest, HttpResponse, QueryDict
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_POST, require_safe

from experiments.models import Template
from experiments.services import saved_templates
from experiments.spec import Problem, SpecError
from experiments.spec.fields import plain_key
from portal.forms import MergingForm
from portal.users.current import current_user
from portal.web.form.rows import InputError
from portal.web.form.submission import SubmissionForm
from portal.web.form.to_document import NO_COMMAND, NO_FILES, Document


class RenameForm(MergingForm, forms.Form):
    name = forms.CharField()
    description = forms.CharField(required=False)

    def __init__(self, template: Template, data: QueryDict | None = None) -> None:
        stored = {"name": template.name, "description": template.description}
        super().__init__(data, initial=stored, auto_id=False)


def save_form(form: SubmissionForm) -> Template | None:
    """Saving under the name of the template that the form started from replaces it."""
    values, document = form.values, form.document(optional=[NO_FILES, NO_COMMAND])
    document.pop("cloned_from", None)  # what starts from a template replaces no experiment
    is_shared = form.user.is_superuser and bool(values.get("template_shared"))
    name = (values.get("template_name") or "").strip()
    visible = Template.objects.restrict(form.user).defer("document")
    opened = (it for it in visible if (str(it.pk), it.name) == (values.get("template"), name))
    template = next(opened, None)
    was_shared = bool(template and template.shared)
    if was_shared and not is_shared:
        why = f"{name} is a template for everyone. Give your own copy another name"
        form.add_input_errors([InputError("template_name", why)])
    public = _variables(template.document) if template and was_shared else {}
    if is_shared and not _variables(document).items() <= public.items():
        why = "Everyone would see your variables. Remove them; the admin panel can add public ones"
        form.add_input_errors([InputError("template_shared", why)])
    if form.input_errors:
        return None
    template = template or Template(name=name)
    template.user = None if is_shared else form.user
    template.description, template.document = values.get("template_description") or "", document
    try:
        saved_templates.save(template, form.user)
    except SpecError as error:
        for it in error.problems:
            if it.field.startswith("document"):
                form.add_spec_problems(
                    [Problem(it.field.removeprefix("document").lstrip("."), it.message)]
                )
            else:
                form.add_input_errors([InputError(f"template_{it.field}", it.message)])
        return None
    values["template"] = str(template.pk)
    return template


@require_safe
def template_list(request: HttpRequest) -> HttpResponse:
    return _page(request, {})


@require_POST
def rename(request: HttpRequest, pk: int) -> HttpResponse:
    template = _editable(request, pk)
    form = RenameForm(template, request.POST)
    if form.is_valid():
        try:
            saved_templates.rename(template, **form.cleaned_data)
            return redirect("templates")
        except SpecError as error:
            form.add_error(None, str(error))
    return _page(request, {pk: form})


@require_POST
def delete(request: HttpRequest, pk: int) -> HttpResponse:
    template = _editable(request, pk)
    template.delete()
    messages.success(request, f"Deleted the template {template.name}.")
    return redirect("templates")


def _variables(document: Document) -> dict[str, str]:
    env: object = next((it for key, it in document.items() if plain_key(key) == "env"), {})
    return {name: str(it) for name, it in env.items()} if isinstance(env, dict) else {}


def _page(request: HttpRequest, bound_forms: dict[int, RenameForm]) -> HttpResponse:
    saved = Template.objects.restrict(request.user).defer("document")
    rows = [(it, bound_forms.get(it.pk) or RenameForm(it)) for it in saved]
    return render(request, "saved_templates/list.html", {"templates": rows})


def _editable(request: HttpRequest, pk: int) -> Template:
    template = get_object_or_404(Template.objects.restrict(request.user), pk=pk)
    if not Template.objects.restrict(current_user(request), "edit").filter(pk=pk).exists():
        raise PermissionDenied("Only an admin may change a template that is for everyone.")
    return template
