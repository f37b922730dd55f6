"""Notes, tags and the archive, and the settings page that renames and moves an experiment."""

from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_POST, require_safe

from experiments.models import Experiment, Run
from experiments.services import annotations, moving
from experiments.spec import SpecError
from experiments.spec.limits import MAX_NAME
from portal.templatetags.history import headline
from portal.users.current import current_user
from portal.web.access import find_experiment, find_run
from portal.web.form_errors import as_form_errors, as_messages

EVENTS_SHOWN = 50


class NameForm(forms.Form):
    name = forms.CharField(max_length=MAX_NAME)


@require_POST
def experiment_notes(request: HttpRequest, pk: int) -> HttpResponse:
    return _write_notes(request, find_experiment(request, pk, "edit"))


@require_POST
def run_notes(request: HttpRequest, pk: int) -> HttpResponse:
    return _write_notes(request, find_run(request, pk, "edit"))


@require_POST
def tags(request: HttpRequest, pk: int) -> HttpResponse:
    experiment = find_experiment(request, pk, "edit")
    added = [name for name in request.POST.get("add", "").split(",") if name.strip()]
    with as_messages(request):
        removed = request.POST.getlist("remove")
        annotations.retag(experiment, current_user(request), add=added, remove=removed)
    return _back(request, experiment)


@require_POST
def archive(request: HttpRequest, pk: int, archived: bool) -> HttpResponse:
    experiment = find_experiment(request, pk, "edit")
    with as_messages(request):
        annotations.set_archived(experiment, current_user(request), archived)
    return _back(request, experiment)


@require_safe
def settings_page(request: HttpRequest, pk: int) -> HttpResponse:
    experiment = find_experiment(request, pk, "edit")
    return _settings(request, experiment, NameForm(initial={"name": experiment.name}))


@require_POST
def rename(request: HttpRequest, pk: int) -> HttpResponse:
    experiment, form = find_experiment(request, pk, "edit"), NameForm(request.POST)
    if form.is_valid():
        with as_form_errors(form):
            annotations.rename(experiment, current_user(request), form.cleaned_data["name"])
            return redirect(experiment)
    return _settings(request, experiment, form)


@require_POST
def move(request: HttpRequest, pk: int) -> HttpResponse:
    experiment, user = find_experiment(request, pk), current_user(request)
    with as_messages(request):
        moving.move(experiment, user, request.POST.get("project", ""))
        messages.success(request, f"{experiment} is now in {experiment.project}.")
        is_visible = Experiment.objects.restrict(user).filter(pk=pk).exists()
        return redirect(experiment if is_visible else "home")
    return redirect("experiment-settings", pk)


def _back(request: HttpRequest, experiment: Experiment) -> HttpResponse:
    """The page of an experiment's only run has these forms too."""
    run = experiment.runs.first() if request.GET.get("from") == "run" else None
    return redirect(run or experiment)


def _settings(request: HttpRequest, experiment: Experiment, form: NameForm) -> HttpResponse:
    user = current_user(request)
    others = moving.destinations(experiment, user).exclude(pk=experiment.project_id)
    own = experiment.events.filter(run=None, job=None).select_related("user").order_by("-id")
    context = {
        "experiment": experiment,
        "events": [(it, headline(it)) for it in own[:EVENTS_SHOWN]],
        "form": form,
        "may_manage": moving.may_manage(experiment, user),
        "destinations": others.prefetch_related("memberships"),
    }
    return render(request, "experiment/settings.html", context)


def _write_notes(request: HttpRequest, subject: Experiment | Run) -> HttpResponse:
    """If saving fails, show the text again for editing, beside any conflicting version."""
    notes, previous = request.POST.get("notes", ""), request.POST.get("previous", "")
    context: dict[str, object] = {"subject": subject, "notes": notes}
    try:
        annotations.write_notes(subject, current_user(request), notes, previous)
    except annotations.NotesChanged:
        context |= {"previous": subject.notes, "is_conflict": True}
    except SpecError as error:
        context |= {"previous": previous, "problem": error.problems[0].message}
    else:
        return redirect(f"{subject.get_absolute_url()}#notes")
    return render(request, "annotations/notes_error.html", context)
