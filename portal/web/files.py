"""The part of a run's page that lists and fetches its files on the cluster."""

from datetime import datetime
from typing import Any

from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.http.response import HttpResponseBase
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_http_methods, require_safe

from experiments.errors import ActionError
from experiments.files import downloads, listings, remote_paths
from experiments.models import Run
from portal.web.access import find_run

MAX_FETCHES = 20  # the latest are shown


@require_http_methods(["GET", "HEAD", "POST"])
def section(request: HttpRequest, pk: int) -> HttpResponse:
    """POST fetches the file `?path=`, or else makes a new list."""
    run, problem = find_run(request, pk, "operate"), ""
    try:
        if request.method == "POST" and "path" in request.GET:
            downloads.start(run, request.GET["path"])
        elif request.method == "POST":
            field = forms.CharField(required=False, max_length=listings.MAX_MATCH)
            listings.start(run, field.clean(request.POST.get("match")))
    except forms.ValidationError as error:
        problem = error.messages[0]
    except (ActionError, ValueError) as error:
        problem = str(error)
    return render(request, "run/files.html", _context(run) | {"problem": problem})


@require_safe
def download(request: HttpRequest, pk: int, fetch: int) -> HttpResponseBase:
    run = find_run(request, pk, "operate")
    try:
        return downloads.attachment(get_object_or_404(downloads.of_run(run), pk=fetch))
    except ActionError as error:
        messages.error(request, str(error))
        return redirect(run)


def _context(run: Run) -> dict[str, Any]:
    listing = listings.latest(run)
    newest = downloads.of_run(run).order_by("-id")[:MAX_FETCHES]
    fetches = list({it.arguments["path"]: it for it in reversed(newest)}.values())
    files = listing.result.get("files", []) if listing else []
    return {
        "run": run,
        "listing": listing,
        "files": [it | {"modified": datetime.fromisoformat(it["modified"])} for it in files],
        "fetches": [
            (it, copy)
            for it in fetches
            if (copy := downloads.local_copy(it)) or "copy" not in it.result
        ],
        "is_busy": any(it and it.is_open for it in [listing, *fetches]),
        "rsync": remote_paths.rsync_line(run),
        "cap": downloads.MAX_BYTES,
    }
