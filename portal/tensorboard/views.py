"""Access checks for boards, and the TensorBoard routes that they expose."""

import csv
import io
import logging
import re
from collections.abc import Callable
from functools import wraps
from typing import Any

from django.contrib.auth.decorators import login_not_required
from django.contrib.auth.views import redirect_to_login
from django.db.models import Case, F, When
from django.http import Http404, HttpRequest, HttpResponse, HttpResponseRedirect
from django.shortcuts import get_object_or_404
from django.urls import get_script_prefix, reverse
from django.views.decorators.clickjacking import xframe_options_sameorigin
from django.views.decorators.csrf import csrf_exempt
from django.views.decorators.http import require_http_methods, require_safe
from rest_framework.exceptions import AuthenticationFailed

from experiments.models import Experiment, Run
from experiments.models.states import RunState
from experiments.queries import export
from experiments.services import watching
from portal.tensorboard.selection import Selection, use_selection
from portal.users.authentication import TokenAuthentication

logger = logging.getLogger(__name__)

MAX_EXPERIMENT_RUNS = 500
MAX_COMPARED_RUNS = 100

SHARED_FILES = r"index\.js|chart_worker\.js|icon_bundle\.svg"
# The page also asks under `experiment/<any id>/`.
_DATA = re.compile(r"(?:experiment/[^/]*/)?(data/[\w/]+)", re.ASCII)
_PAGE_POLICY = (
    "default-src 'self'; script-src 'self' 'unsafe-eval'; style-src 'self' 'unsafe-inline' data:; "
    "img-src 'self' data: blob:; font-src 'self' data:; object-src 'none'; base-uri 'self'; "
    "form-action 'none'; frame-ancestors 'self'"
)
# The sandbox keeps a run's image or text out of the portal's origin, also in a tab of its own.
_DATA_POLICY = "default-src 'none'; sandbox allow-downloads"


class _TooManyRunsError(Exception):
    pass


def _board_view(select: Callable[..., Selection]) -> Callable[..., HttpResponse]:
    @login_not_required  # checked here, so that a token works too
    @csrf_exempt  # TensorBoard reads by POST, and nothing here writes
    @xframe_options_sameorigin
    @require_http_methods(["GET", "HEAD", "POST"])
    @wraps(select)
    def view(request: HttpRequest, rest: str = "", **ids: str) -> HttpResponse:
        try:
            user, _token = TokenAuthentication().authenticate(request) or (request.user, None)
        except AuthenticationFailed as error:
            return _text_response(str(error), 401)
        if not user.is_authenticated:
            return redirect_to_login(request.get_full_path())
        try:
            selection = select(user, **ids)
        except _TooManyRunsError as error:
            return _text_response(str(error), 400)
        for experiment in {run.experiment for run in selection.runs}:
            watching.watch(experiment)
        with use_selection(selection):
            return _serve(request, rest)

    return view


@_board_view
def run_board(user: Any, pk: str) -> Selection:
    run = get_object_or_404(Run.objects.restrict(user).select_related("experiment"), pk=pk)
    return Selection(f"{run.experiment.name}: {run.label}", [run], prefixed=False)


@_board_view
def experiment_board(user: Any, pk: str) -> Selection:
    experiment = get_object_or_404(Experiment.objects.restrict(user), pk=pk)
    running_first = Case(When(state=RunState.RUNNING, then=0), default=1)
    ranked = experiment.runs.order_by(running_first, F("score").asc(nulls_last=True), "id")
    runs = list(ranked[: MAX_EXPERIMENT_RUNS + 1])
    title = experiment.name
    if len(runs) > MAX_EXPERIMENT_RUNS:
        runs.pop()
        title += f": {len(runs)} of its runs, those running and the best"
    # A search will have several runs, and the first one's name should not change then.
    prefixed = len(runs) > 1 or experiment.spec.search is not None
    return Selection(title, sorted(runs, key=lambda run: run.pk), prefixed)


@_board_view
def compare_board(user: Any, ids: str) -> Selection:
    wanted = set(map(int, ids.split(",")))
    if len(wanted) > MAX_COMPARED_RUNS:
        raise _TooManyRunsError(f"At most {MAX_COMPARED_RUNS} runs can be compared. Choose fewer.")
    runs = list(Run.objects.restrict(user).filter(pk__in=wanted).prefetch_related("experiment"))
    if not runs:
        raise Http404("None of these runs exists.")
    title = "Runs of " + ", ".join(dict.fromkeys(run.experiment.name for run in runs))
    if len(runs) < len(wanted):
        title += f" (without {len(wanted) - len(runs)} that you cannot see, or that were deleted)"
    return Selection(title, runs, prefixed=len(wanted) > 1)


@login_not_required
@require_safe
def shared_file(request: HttpRequest, name: str) -> HttpResponse:
    """TensorBoard's scripts and fonts. They hold no data, and their URLs carry a hash."""
    response = _call(request, name)
    if response.status_code == 200 and ("_file_hash" in request.GET or name.endswith(".woff2")):
        response["Cache-Control"] = "public, max-age=31536000, immutable"
    response["Content-Security-Policy"] = _PAGE_POLICY  # a worker runs under its script's policy
    response["Vary"] = "Accept-Encoding"
    request.session.accessed = False  # or `Vary: Cookie` would be added, and spoil the caching
    return response


def _serve(request: HttpRequest, rest: str) -> HttpResponse:
    if rest in ("", "index.html"):
        response = _call(request, "", compressed=False)
        script = f'src="{reverse("board-file", args=["index.js"])}'
        fonts = f"url({get_script_prefix()}font-roboto/"
        page = response.content.replace(b'src="index.js', script.encode())
        response.content = page.replace(b"url(/font-roboto/", fonts.encode())
        response["Content-Security-Policy"] = _PAGE_POLICY
        return response
    if re.fullmatch(SHARED_FILES, rest):
        return HttpResponseRedirect(reverse("board-file", args=[rest], query=request.GET))
    if not (data := _DATA.fullmatch(rest)):
        raise Http404
    is_download = "/download_data" in rest
    try:
        response = _call(request, data[1], compressed=not is_download)
    except (ValueError, TypeError, LookupError, AttributeError, RecursionError) as error:
        # The plugins check few of their arguments.
        logger.warning("TensorBoard could not answer %s: %r", data[1], error)
        return _text_response("TensorBoard cannot answer this request.", 400)
    if is_download and response["Content-Type"].startswith("text/csv"):
        response.content = _without_formulas(response.text).encode()
    response["Content-Security-Policy"] = _DATA_POLICY
    response["Cache-Control"] = "private, no-cache"
    return response


def _call(request: HttpRequest, path: str, *, compressed: bool = True) -> HttpResponse:
    # Imported late: TensorBoard takes a process 50 MB, and workers load the URLs too.
    from portal.tensorboard import application

    return application.call(request, path, compressed=compressed)


def _without_formulas(table: str) -> str:
    out = io.StringIO()
    rows = csv.reader(io.StringIO(table, newline=""))
    csv.writer(out).writerows(map(export.safe_cell, row) for row in rows)
    return out.getvalue()


def _text_response(message: str, status: int) -> HttpResponse:
    return HttpResponse(message, "text/plain; charset=utf-8", status)
