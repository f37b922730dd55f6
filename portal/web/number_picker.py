"""The part of a run's page that turns a number in a line of its log into a curve."""

from typing import Any

from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_POST, require_safe
from django_htmx.http import HttpResponseClientRefresh

from experiments.errors import ActionError
from experiments.files.logs import of_run
from experiments.metrics.downsampling import downsample
from experiments.queries import log_lines, sparklines
from experiments.readers import picker
from experiments.readers.patterns import MAX_PATTERN_LENGTH
from experiments.readers.points import Points
from experiments.services import picked_numbers
from portal.users.current import current_user
from portal.web.access import find_run
from portal.web.form_errors import as_messages

PREVIEW_POINTS = 400


class PickForm(forms.Form):
    line = forms.CharField(max_length=MAX_PATTERN_LENGTH, strip=False)
    position = forms.IntegerField(min_value=0)
    name = forms.CharField(required=False)
    step_position = forms.IntegerField(min_value=0, required=False)


@require_safe
def lines(request: HttpRequest, pk: int, log: int) -> HttpResponse:
    """Example lines of the log, with a button for each number."""
    run = find_run(request, pk, "edit")
    stream, text = get_object_or_404(of_run(run), pk=log), request.GET.get("q", "").strip()
    found = [(line, log_lines.split(line)) for line in log_lines.examples(stream, text)]
    context = {"run": run, "log": stream, "lines": found, "text": text}
    return render(request, "number_picker/lines.html", context)


@require_POST
def preview(request: HttpRequest, pk: int, log: int) -> HttpResponse:
    """The curve of a picked number. The first request also gets the form that names it."""
    run = find_run(request, pk, "edit")
    stream, form = get_object_or_404(of_run(run), pk=log), PickForm(request.POST)
    context: dict[str, Any] = {"run": run, "log": stream}
    if not form.is_valid():
        context["problem"] = "Pick a number in one of the lines."
        return render(request, "number_picker/preview.html", context)
    pick = form.cleaned_data
    context |= {"pick": pick, "parts": log_lines.split(pick["line"])}
    try:
        name = pick["name"] or "value"
        pattern = picker.pattern_from(pick["line"], pick["position"], name, pick["step_position"])
        context |= {"pattern": pattern, "curve": _curve(picked_numbers.preview(stream, pattern))}
    except (ValueError, ActionError) as error:
        context["problem"] = str(error)
    template = "preview" if "name" in request.POST else "form"
    return render(request, f"number_picker/{template}.html", context)


@require_POST
def add(request: HttpRequest, pk: int) -> HttpResponse:
    run, form = find_run(request, pk, "edit"), PickForm(request.POST)
    with as_messages(request):
        if not form.is_valid():
            raise ActionError("Pick a number in one of the lines.")
        try:
            pattern = picker.pattern_from(**form.cleaned_data)
        except ValueError as error:
            raise ActionError(str(error)) from None
        picked_numbers.add(run.experiment, current_user(request), pattern)
        messages.success(request, f"{form.cleaned_data['name']} is now read from every run's logs.")
    return redirect(run)


@require_POST
def remove(request: HttpRequest, pk: int) -> HttpResponse:
    run = find_run(request, pk, "edit")
    with as_messages(request):
        pattern = request.POST.get("pattern", "")
        picked_numbers.remove(run.experiment, current_user(request), pattern)
        messages.success(request, "That number is no longer read.")
    return redirect(run)


@require_safe
def progress(request: HttpRequest, pk: int) -> HttpResponse:
    """Reloads the page once the worker has read all logs again, so that it shows the curves."""
    run = find_run(request, pk)
    if not (pending := picked_numbers.pending_runs(run.experiment)):
        return HttpResponseClientRefresh()
    return render(request, "number_picker/progress.html", {"run": run, "pending_runs": pending})


def _curve(points: Points) -> dict[str, Any] | None:
    if not len(points):
        return None
    return {
        "count": len(points),
        "first": {"step": int(points["step"][0]), "value": float(points["value"][0])},
        "last": {"step": int(points["step"][-1]), "value": float(points["value"][-1])},
        "polyline": sparklines.polyline(downsample(points, PREVIEW_POINTS)),
    }
