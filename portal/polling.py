"""Answering 304 to a poll for which nothing is new, on pages and in the API."""

import hashlib
import time
from collections.abc import Callable
from functools import partial, wraps
from typing import Any, TypeVar

from django.http import HttpRequest, HttpResponse, HttpResponseNotModified
from django.shortcuts import get_object_or_404

from experiments.models import Experiment, Run
from experiments.queries import changes
from experiments.queries.changes import Version

# Seconds. It bounds the age of what no version covers, such as a running time or a stopped worker.
MAX_AGE = 20

View = Callable[..., HttpResponse]
R = TypeVar("R", bound=HttpResponse)


def respond(
    request: HttpRequest, version: Version, build: Callable[[], R], *, is_poll: bool = True
) -> R | HttpResponseNotModified:
    """The version is taken before the answer is built, so a change between them is not missed."""
    subject = repr((request.user.pk, request.get_full_path(), version))
    digest, now = hashlib.sha256(subject.encode()).hexdigest()[:16], int(time.time())
    known = request.headers.get("If-None-Match", "").removeprefix("W/")  # as gzip leaves it
    if is_poll and known in (f'"{digest}-{now - age}"' for age in range(MAX_AGE)):
        return HttpResponseNotModified(headers={"ETag": known})
    request.etag = etag = f'"{digest}-{now}"'  # type: ignore[attr-defined]  # for includes/poll.html
    response = build()
    response["ETag"], response["Cache-Control"] = etag, "private, no-cache"
    return response


def page(version: Callable[..., Version]) -> Callable[[View], View]:
    """For a page with includes/poll.html. `version` takes the view's arguments."""

    def decorate(view: View) -> View:
        @wraps(view)
        def polled(request: HttpRequest, **ids: Any) -> HttpResponse:
            is_poll = "HX-Request" in request.headers  # a whole page also has one-off messages
            build = partial(view, request, **ids)
            response = respond(request, version(request, **ids), build, is_poll=is_poll)
            if is_poll:  # or the Back button could show it in place of the whole page
                response["Cache-Control"] = "no-store"
            return response

        return polled

    return decorate


def run_version(request: HttpRequest, pk: int) -> Version:
    get_object_or_404(Run.objects.restrict(request.user).only("pk"), pk=pk)
    return changes.of_runs([pk])


def experiment_version(request: HttpRequest, pk: int) -> Version:
    get_object_or_404(Experiment.objects.restrict(request.user).only("pk"), pk=pk)
    return changes.of_experiment(pk)
