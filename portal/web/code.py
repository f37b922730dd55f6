"""Browsing and downloading an experiment's frozen code."""

from collections.abc import Mapping
from typing import Any

from django.contrib import messages
from django.http import Http404, HttpRequest, HttpResponse
from django.http.response import HttpResponseBase
from django.shortcuts import redirect, render
from django.urls import path as route
from django.views.decorators.http import require_POST, require_safe

from experiments.errors import ActionError
from experiments.files import code_copies, code_downloads, frozen_code
from experiments.files.frozen_code import File
from experiments.models import Experiment
from portal.web.access import find_experiment, may

MAX_ENTRIES = 2000  # of one folder
MAX_SHOWN_BYTES = 2**20
MAX_SHOWN_LINES = 20_000


@require_safe
def browse(request: HttpRequest, pk: int) -> HttpResponse:
    """`?path=` names a file or a folder."""
    experiment, path = find_experiment(request, pk), request.GET.get("path", "")
    listing = frozen_code.listing(experiment)
    files = listing or {}
    file = files.get(path)
    folder = path.rpartition("/")[0] if file else path
    entries = _entries(files, folder)
    if path and not entries:
        raise Http404
    can_fetch = code_copies.can_fetch(experiment)
    is_own = may(request, experiment, "operate")
    parts = path.split("/") if path else []
    context = {
        "experiment": experiment,
        "code_hash": frozen_code.code_hash(experiment),
        "checkout": frozen_code.checkout(experiment),
        "problem": frozen_code.why_no_listing(experiment) if listing is None else "",
        "count": len(files),
        "missing": sum(it.is_missing for it in files.values()),
        "can_fetch": can_fetch,
        "is_own": is_own,
        "fetch": code_copies.latest(experiment) if can_fetch and is_own else None,
        "crumbs": [(name, "/".join(parts[: count + 1])) for count, name in enumerate(parts)],
        "entries": entries[:MAX_ENTRIES],
        "more": max(len(entries) - MAX_ENTRIES, 0),
        "file": file,
    }
    return render(request, "code/page.html", context | (_text(experiment, file) if file else {}))


@require_safe
def download(request: HttpRequest, pk: int) -> HttpResponseBase:
    """The file `?path=`, or else all of it."""
    experiment = find_experiment(request, pk)
    is_own = may(request, experiment, "operate")
    try:
        if path := request.GET.get("path"):
            return code_downloads.file(experiment, path, is_exact=is_own)
        return code_downloads.archive(experiment, is_exact=is_own)
    except ActionError as error:
        messages.error(request, str(error))
        return redirect("experiment-code", pk)


@require_POST
def fetch(request: HttpRequest, pk: int) -> HttpResponse:
    try:
        code_copies.start(find_experiment(request, pk, "operate"))
    except ActionError as error:
        messages.error(request, str(error))
    return redirect("experiment-code", pk)


def _entries(files: Mapping[str, File], folder: str) -> list[tuple[str, str, File | None]]:
    """The name, the path and the file of each. Folders have no file, and come first."""
    start = f"{folder}/" if folder else ""
    names = {path[len(start) :].partition("/")[0] for path in files if path.startswith(start)}
    found = [(name, start + name, files.get(start + name)) for name in names]
    return sorted(found, key=lambda it: (it[2] is not None, it[0].casefold(), it[0]))


def _text(experiment: Experiment, file: File) -> dict[str, Any]:
    if file.why_unreadable:
        return {"note": file.why_unreadable}
    too_big = {"note": "It is too big to show here. Download it."}
    if (file.size or 0) > MAX_SHOWN_BYTES:
        return too_big
    data = frozen_code.masked(experiment, frozen_code.read(experiment, [file.path])[file.path])
    if b"\0" in data or not data:
        return {"note": "It is not text. Download it." if data else "It is empty."}
    lines = data.decode(errors="replace").replace("\r\n", "\n").removesuffix("\n").split("\n")
    return too_big if len(lines) > MAX_SHOWN_LINES else {"lines": lines}


urlpatterns = [
    route("experiments/<int:pk>/code/", browse, name="experiment-code"),
    route("experiments/<int:pk>/code/download/", download, name="experiment-code-download"),
    route("experiments/<int:pk>/code/fetch/", fetch, name="experiment-code-fetch"),
]
