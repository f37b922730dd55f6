"""Any runs side by side. Their ids are in the URL, so that it can be shared."""

from collections.abc import Sequence

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.urls import reverse
from django.views.decorators.http import require_safe

from experiments.models import Run
from experiments.queries import charts, comparison
from portal.users.current import current_user


@require_safe
def compare_page(request: HttpRequest) -> HttpResponse:
    user, text = current_user(request), request.GET.get("q", "")[:200]
    asked = list(dict.fromkeys(filter(None, request.GET.getlist("run"))))
    taken = asked[: comparison.MAX_RUNS]
    ids = {int(it): None for it in taken if comparison.is_id(it)}
    runs = comparison.visible(user, ids)
    is_search = request.headers.get("HX-Target") == "candidates"
    is_poll = "HX-Request" in request.headers and not is_search  # a poll skips the search box
    candidates = [] if is_poll else comparison.candidates(user, text, runs)
    context = {
        "runs": runs,
        "text": text,
        "is_full": len(runs) == comparison.MAX_RUNS,
        "candidates": [(run, _url([*runs, run], text)) for run in candidates],
        "has_more_candidates": len(candidates) == comparison.CANDIDATES,
    }
    if is_search:
        return render(request, "compare/candidates.html", context)
    context |= {
        "comparison": comparison.compare(runs),
        "columns": [
            (run, line.name, _url([it for it in runs if it != run]))
            for run, line in zip(runs, charts.run_lines(runs), strict=True)
        ],
        "missing": len(taken) - len(runs),
        "too_many": len(asked) - len(taken),
        "limit": comparison.MAX_RUNS,
        "overlay": reverse("api:overlay", query={"run": [run.pk for run in runs]}),
        "ids": ",".join(str(run.pk) for run in runs),
        "is_poll": is_poll,
        "is_live": not all(run.finished for run in runs),
    }
    return render(request, "compare/page.html", context)


def _url(runs: Sequence[Run], text: str = "") -> str:
    query = [("run", str(run.pk)) for run in runs]
    return reverse("compare", query=[*query, ("q", text)] if text else query)
