"""What a new form starts from: nothing, a template, or an earlier experiment."""

import secrets
from typing import Any

from django.http import Http404, HttpRequest
from django.shortcuts import get_object_or_404

from clusters.text import shown
from experiments.models import Experiment, Project, Template
from experiments.queries import right_sizing
from experiments.services import cloning
from experiments.spec import SpecError
from portal.users.current import current_user
from portal.web.access import find_experiment
from portal.web.form import from_document
from portal.web.form.rows import Values


def for_request(request: HttpRequest) -> tuple[Values, dict[str, Any]]:
    """The values, and the template context that names their source."""
    values, context = Values(), dict[str, Any]()
    if pk := request.GET.get("clone"):
        original = find_experiment(request, _id(pk))
        context = {"original": original}
        try:
            values = _cloned(request, original)
        except SpecError as error:
            context = {"unusable": " ".join(it.message for it in error.problems)}
    elif pk := request.GET.get("template"):
        template = get_object_or_404(Template.objects.restrict(request.user), pk=_id(pk))
        values, context = _from_template(request, template), {"opened": template}
    if project := request.GET.get("project"):
        private = Project.objects.filter(private_to=current_user(request)).values_list(
            "name", flat=True
        )
        values["project"] = "" if project in list(private) else project
    if cluster := request.GET.get("cluster"):
        values["cluster"] = cluster
    values["token"] = secrets.token_hex(16)
    return values, context


def _id(text: str) -> int:
    if not text.isdecimal() or len(text) > 18:
        raise Http404
    return int(text)


def _cloned(request: HttpRequest, original: Experiment) -> Values:
    runs = [_id(it) for it in request.GET.getlist("run")]
    seeds = request.GET.get("seeds", "").strip()
    if seeds and not (seeds.isdecimal() and len(seeds) < 10 and int(seeds)):
        raise SpecError.at("seeds", f"{shown(seeds)} is not a number of seeds.")
    clone = cloning.clone(original, current_user(request), runs, int(seeds or 0))
    if request.GET.get("right_size") == "true":
        right_sizing.apply(clone.document, original, runs)
    values = from_document.write(clone.document)
    if clone.withheld_env:
        values["withheld"] = " ".join(clone.withheld_env)
        values["env"] = "\n".join(f"# {name}=" for name in clone.withheld_env)
    return values


def _from_template(request: HttpRequest, template: Template) -> Values:
    values = from_document.write(template.document)
    editable = Project.objects.restrict(request.user, "edit")
    if template.shared and values.get("project") not in [it.name for it in editable]:
        values["project"] = ""
    if values["source"] == "none":  # a template may leave the code to be chosen
        values["source"] = "upload"
    is_editable = not template.shared or current_user(request).is_superuser
    values["template"] = str(template.pk)
    values["template_name"] = template.name if is_editable else f"{template.name} (my copy)"
    values["template_shared"] = "on" if template.shared and is_editable else ""
    values["template_description"] = template.description
    return values
