"""The page that submits an experiment, and what it asks while it is being filled in."""

import hashlib
import json
import secrets
from typing import Any

from django.contrib import messages
from django.db import IntegrityError
from django.http import Http404, HttpRequest, HttpResponse, JsonResponse
from django.shortcuts import redirect, render
from django.utils.crypto import salted_hmac
from django.views.decorators.http import require_http_methods, require_POST

from experiments import submission
from experiments.models import Experiment, Project
from experiments.spec import SpecError
from experiments.spec.ignoring import Ignores
from experiments.spec.limits import MAX_CODE_BYTES, MAX_CODE_FILES
from experiments.views.access import find_experiment, may, user_of
from experiments.views.form import cloning
from experiments.views.form.submission import SubmissionForm


@require_http_methods(["GET", "HEAD", "POST"])
def submit(request: HttpRequest) -> HttpResponse:
    if request.method != "POST":
        return _new_form(request)
    key = _key(request)
    if experiment := Experiment.objects.restrict(request.user, "operate").filter(key=key).first():
        messages.info(request, "You have already submitted this, and it was not sent again.")
        return _show(experiment)
    form = _posted(request)
    try:
        document = form.document()
        if not form.errors:
            return _show(_submit_once(form, document, key))
        submission.preview(form.user, document)  # so that the spec's problems are listed too
    except SpecError as error:
        form.refuse(error.problems)
    return render(request, "experiments/submit.html", {"form": form})


@require_POST
def preview(request: HttpRequest) -> HttpResponse:
    form, shown = _posted(request), None
    try:
        shown = submission.preview(form.user, {"name": "unnamed"} | form.document())
    except SpecError as error:
        form.refuse(error.problems)
    # An input that is still empty is not scolded where it stands.
    errors = {it.name: list(it.errors) for it in form if it.value() or not it.errors}
    context = {"form": form, "preview": shown, "errors": json.dumps(errors)}
    return render(request, "experiments/preview.html", context)


@require_POST
def sift(request: HttpRequest) -> HttpResponse:
    """Which files of a folder to send, so that what git ignores never leaves the user's machine."""
    try:
        folder = json.loads(request.body)
        ignores = Ignores()
        for home, text in folder["rules"]:
            ignores.add(home, text.encode())
        kept = {path: size for path, size in folder["files"] if not ignores.ignores(path, False)}
        if not kept:
            raise ValueError("it has no files, or .gitignore leaves out all of them")
        if len(kept) > MAX_CODE_FILES or sum(kept.values()) > MAX_CODE_BYTES:
            raise ValueError(
                f"it has more than {MAX_CODE_FILES:,} files or {MAX_CODE_BYTES >> 20} MB. "
                "Name data and environments in .gitignore"
            )
    except (ValueError, TypeError, KeyError, AttributeError, RecursionError) as error:
        return JsonResponse({"error": f"The folder cannot be sent: {error}."})
    return JsonResponse({"paths": list(kept)})


def _new_form(request: HttpRequest) -> HttpResponse:
    user, original, initial = user_of(request), None, {}
    if clone := request.GET.get("clone"):
        if not clone.isdecimal() or len(clone) > 18:
            raise Http404
        original = find_experiment(request, int(clone))
        initial = cloning.initial(original, with_env_values=may(request, original, "operate"))
        editable = Project.objects.restrict(user, "edit").exclude(private_to=user)
        initial["project"] = original.project.name if original.project in editable else ""
    form = SubmissionForm(user, initial=initial | {"token": secrets.token_hex(16)})
    return render(request, "experiments/submit.html", {"form": form, "original": original})


def _posted(request: HttpRequest) -> SubmissionForm:
    form = SubmissionForm(user_of(request), request.POST, request.FILES)
    form.full_clean()
    form.keep_files()
    return form


def _key(request: HttpRequest) -> str:
    """The same for a form that is sent twice, and another once anything in it has changed."""
    sent: list[Any] = [request.user.pk, request.POST.get("token") or secrets.token_hex(16)]
    sent += sorted(item for item in request.POST.lists() if item[0] != "csrfmiddlewaretoken")
    for _, files in sorted(request.FILES.lists()):
        for file in files:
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


def _show(experiment: Experiment) -> HttpResponse:
    runs = list(experiment.runs.all()[:2])
    return redirect(runs[0] if len(runs) == 1 and not experiment.budget else experiment)
