"""Saving the form as a template, and the page that renames and deletes templates."""

from django.contrib import messages
from django.core.exceptions import PermissionDenied
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_POST, require_safe

from experiments import templating
from experiments.models import Template
from experiments.spec import Problem, SpecError
from experiments.spec.fields import plain_key
from experiments.views.access import user_of
from experiments.views.form.rows import Mistake
from experiments.views.form.submission import SubmissionForm


def save_form(request: HttpRequest, form: SubmissionForm) -> None:
    """Saving under the name of the template that the form started from replaces it."""
    values, document = form.values, form.document()
    is_shared = form.user.is_superuser and bool(values.get("template_shared"))
    if is_shared and "env" in map(plain_key, document):
        why = "Everyone would see your variables. Remove them; the admin panel can add public ones"
        form.note([Mistake("template_shared", why)])
    if form.mistakes:
        return
    name, owner = (values.get("template_name") or "").strip(), None if is_shared else form.user
    editable = Template.objects.restrict(form.user, "edit").filter(user=owner).defer("document")
    opened = (it for it in editable if (str(it.pk), it.name) == (values.get("template"), name))
    template = next(opened, Template(user=owner, name=name))
    template.description, template.document = values.get("template_description") or "", document
    try:
        templating.save(template, form.user)
    except SpecError as error:
        for it in error.problems:
            if it.field.startswith("document"):
                form.refuse([Problem(it.field.removeprefix("document").lstrip("."), it.message)])
            else:
                form.note([Mistake(f"template_{it.field}", it.message)])
        return
    values["template"] = str(template.pk)
    messages.success(request, f"Saved the template {template.name}. Nothing was submitted.")


@require_safe
def listing(request: HttpRequest) -> HttpResponse:
    return _page(request)


@require_POST
def rename(request: HttpRequest, pk: int) -> HttpResponse:
    template = _editable(request, pk)
    typed = {it: request.POST.get(it, "") for it in ("name", "description")}
    try:
        templating.rename(template, **typed)
    except SpecError as error:
        return _page(request, refused={"pk": pk, "error": str(error), **typed})
    return redirect("templates")


@require_POST
def delete(request: HttpRequest, pk: int) -> HttpResponse:
    template = _editable(request, pk)
    template.delete()
    messages.success(request, f"Deleted the template {template.name}.")
    return redirect("templates")


def _page(request: HttpRequest, **context: object) -> HttpResponse:
    saved = Template.objects.restrict(request.user).defer("document")
    return render(request, "experiments/form/templates.html", {"templates": saved, **context})


def _editable(request: HttpRequest, pk: int) -> Template:
    template = get_object_or_404(Template.objects.restrict(request.user), pk=pk)
    if not Template.objects.restrict(user_of(request), "edit").filter(pk=pk).exists():
        raise PermissionDenied("Only an admin may change a template that is for everyone.")
    return template
