"""The page that submits an experiment, and the requests that it makes while it is filled in."""

import hashlib
import json
import secrets
from itertools import islice
from typing import Any

from django.contrib import messages
from django.db import IntegrityError
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.shortcuts import redirect, render
from django.utils.crypto import salted_hmac
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_http_methods, require_POST

from experiments.models import Experiment, Template
from experiments.services import submission
from experiments.spec import Problem, SpecError
from experiments.spec.fields import plain_key
from experiments.spec.gitignore import IgnoreRules, describe_left_out
from experiments.spec.limits import MAX_CODE_BYTES, MAX_CODE_FILES, MAX_FILE_BYTES, MAX_PROBLEMS
from experiments.spec.values import faults
from portal.users.current import current_user
from portal.web import saved_templates
from portal.web.form import (
    error_mapping,
    files,
    initial_values,
    labels,
    pasting,
    to_document,
    yaml_view,
)
from portal.web.form.inputs import is_active
from portal.web.form.preview import first_runs
from portal.web.form.rows import InputError, Values
from portal.web.form.submission import SubmissionForm
from portal.web.form.to_document import NO_FILES


@require_http_methods(["GET", "HEAD", "POST"])
@never_cache  # it shows the user's variables
def submit(request: HttpRequest) -> HttpResponse:
    if request.method != "POST":
        values, context = initial_values.for_request(request)
        return _page(request, SubmissionForm(current_user(request), values), **context)
    action = request.POST.get("do")
    if action in ("yaml", "inputs"):
        return _switch_view(request, _bound_form(request), action)
    if action == "restore":
        return _page(request, _bound_form(request))
    if action == "save":
        form = _bound_form(request)
        saved = saved_templates.save_form(form)
        return _page(request, form, saved=saved, refusal="The template was not saved.")
    key = _idempotency_key(request)
    if experiment := Experiment.objects.restrict(request.user, "operate").filter(key=key).first():
        messages.info(request, "You have already submitted this, and it was not sent again.")
        return _redirect_to(request, experiment)
    form = _bound_form(request)
    document = form.document()
    try:
        if not form.input_errors:
            return _redirect_to(request, _submit_once(form, document, key))
        submission.preview(form.user, document)  # so that the spec's problems are listed too
    except SpecError as error:
        form.add_spec_problems(error.problems)
    return _page(request, form, refusal="Nothing was submitted.")


@require_POST
def preview(request: HttpRequest) -> HttpResponse:
    """It also shows what would run while the name or the code is still to come."""
    form, shown = _bound_form(request), None
    document = form.document(optional=[NO_FILES])
    lacking = [it for it in to_document.missing(form.values, document) if it == NO_FILES]
    if not any(plain_key(key) in ("name", "script") and it for key, it in document.items()):
        lacking.insert(0, error_mapping.map_to_input(Problem("name", "is required"), form.values))
        document = {key: it for key, it in document.items() if plain_key(key) != "name"}
        document["name"] = "unnamed"
    try:
        shown = submission.preview(form.user, document)
    except SpecError as error:
        form.add_spec_problems(error.problems)
    context: dict[str, Any] = {"form": form, "preview": None}
    if shown and not form.input_errors:
        is_yaml = form.values.get("view") == "yaml"
        warnings = shown.warnings if is_yaml else map(labels.for_keys, shown.warnings)
        context |= {"preview": shown, "runs": first_runs(shown)}
        context["warnings"] = [*warnings, *form.advice(document)]
    form.add_input_errors(lacking)
    return render(request, "form/preview.html", context)


@require_POST
def table(request: HttpRequest) -> HttpResponse:
    """The part of the form that a chosen file, or pasted cells, have filled."""
    form = _bound_form(request)
    if "files" in request.FILES:
        return render(request, "form/uploaded.html", {"form": form})
    if text := request.POST.get("pasted"):
        try:
            top, left = (max(int(request.POST.get(it, 1)), 0) for it in ("top", "left"))
            pasting.paste(form.values, text, top, left)
        except ValueError as error:
            form.add_input_errors([InputError("plan", str(error))])
    name = next(
        (it for it in ("space", "warm_start", "script") if f"{it}_file" in request.FILES), "plan"
    )
    return render(request, f"form/{name}.html", {"form": form})


@require_POST
def select_files(request: HttpRequest) -> HttpResponse:
    """Which files of a folder to send, so that what git ignores never leaves the user's machine."""
    try:
        folder = json.loads(request.body)
        ignores = IgnoreRules()
        for home, text in folder["rules"]:
            ignores.add(home, text.encode())
        kept = {path: size for path, size in folder["files"] if not ignores.ignores(path, False)}
        left_out = ignores.left_out(path for path, _ in folder["files"] if path not in kept)
        if not kept:
            raise ValueError("it has no files, or .gitignore leaves out all of them")
        if len(kept) > MAX_CODE_FILES or sum(kept.values()) > MAX_CODE_BYTES:
            raise ValueError(
                f"it has more than {MAX_CODE_FILES:,} files or {MAX_CODE_BYTES >> 20} MB. "
                "Name data and environments in .gitignore"
            )
    except (ValueError, TypeError, KeyError, AttributeError, RecursionError) as error:
        return JsonResponse({"error": f"The folder cannot be sent: {error}."})
    return JsonResponse({"paths": list(kept), "note": describe_left_out(left_out)})


def _page(request: HttpRequest, form: SubmissionForm, **context: Any) -> HttpResponse:
    saved = Template.objects.restrict(request.user).defer("document")
    is_new = request.method != "POST"
    context |= {"form": form, "templates": saved, "needs_account": is_new and not form.accounts}
    return render(request, "form/page.html", context)


def _bound_form(request: HttpRequest) -> SubmissionForm:
    user, values = current_user(request), Values(dict(request.POST.lists()))
    code = request.FILES.getlist("files")
    values.setdefault("source", "upload" if code or values.get("upload") else "none")
    form = SubmissionForm(user, values, files.read_into(values, request.FILES))
    if code and is_active("code.upload", values):
        try:
            form.code_note = files.store_code(user, values, code)
        except SpecError as error:
            form.add_input_errors(InputError("files", it.message) for it in error.problems)
    return form


def _switch_view(request: HttpRequest, form: SubmissionForm, view: str) -> HttpResponse:
    if (view == "yaml") != (form.values.get("view") == "yaml"):
        document = form.document(complete=False)
        form.add_spec_problems(islice(faults(document, longest=2 * MAX_FILE_BYTES), MAX_PROBLEMS))
        if not form.input_errors:
            convert = yaml_view.to_yaml if view == "yaml" else yaml_view.to_inputs
            form = SubmissionForm(form.user, convert(form.values, document))
    return _page(request, form, refusal="The view was not switched, as this would be lost:")


def _idempotency_key(request: HttpRequest) -> str:
    """The same for a form that is sent twice, and another once anything in it has changed."""
    sent: list[Any] = [request.user.pk, request.POST.get("token") or secrets.token_hex(16)]
    sent += sorted(item for item in request.POST.lists() if item[0] != "csrfmiddlewaretoken")
    for _, chosen in sorted(request.FILES.lists()):
        for file in chosen:
            digest = hashlib.sha256()
            for chunk in file.chunks():
                digest.update(chunk)
            file.seek(0)
            sent.append([file.name, digest.hexdigest()])
    return salted_hmac(__name__, json.dumps(sent), algorithm="sha256").hexdigest()[:16]


def _submit_once(form: SubmissionForm, document: dict[str, Any], key: str) -> Experiment:
    try:
        return submission.submit(form.user, document, key=key)
    except IntegrityError:  # keys are unique, and the other click came first
        return Experiment.objects.restrict(form.user, "operate").get(key=key)


def _redirect_to(request: HttpRequest, experiment: Experiment) -> HttpResponse:
    runs = list(experiment.runs.all()[:2])
    url = (runs[0] if len(runs) == 1 and not experiment.budget else experiment).get_absolute_url()
    is_script = "HX-Request" in request.headers
    return HttpResponse(headers={"HX-Redirect": url}) if is_script else redirect(url)
