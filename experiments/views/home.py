"""The list of experiments."""

from django.core.paginator import Paginator
from django.db.models import OuterRef, Q, QuerySet, Subquery
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_safe

from experiments.models import Experiment, Run
from experiments.states import ExperimentState, RunState
from experiments.views.access import user_of
from experiments.views.tally import tallies
from experiments.views.trouble import troubles

PAGE_SIZE = 25
MAX_WORDS = 10
_SEARCHED = ("name", "project__name", "account__cluster__name", "account__user__username")


@require_safe
def home(request: HttpRequest) -> HttpResponse:
    query = request.GET.get("q", "").replace("\0", "").strip()[:200]
    state = request.GET.get("state", "")
    state = state if state in ExperimentState.values else ""
    found = Experiment.objects.restrict(request.user).filter(*map(_has, query.split()[:MAX_WORDS]))
    if state:
        found = found.filter(state=state)
    page = Paginator(found, PAGE_SIZE).get_page(request.GET.get("page"))
    experiments = list(_described(found)[(page.number - 1) * PAGE_SIZE :][:PAGE_SIZE])
    accounts = list(user_of(request).accounts.select_related("cluster", "lease"))
    context = {
        "page": page,
        "rows": [
            (it, tally, [] if it.finished else troubles(it.account)[:1])
            for it, tally in zip(experiments, tallies(experiments), strict=True)
        ],
        "query": query,
        "state": state,
        "states": ExperimentState.values,
        "has_account": bool(accounts),
        "troubles": [it for account in accounts for it in troubles(account) if it.account],
        "is_live": not all(it.finished for it in experiments),
    }
    return render(request, "experiments/home.html", context)


def _has(word: str) -> Q:
    return Q(*((f"{field}__icontains", word) for field in _SEARCHED), _connector=Q.OR)


def _described(experiments: QuerySet[Experiment]) -> QuerySet[Experiment]:
    runs = Run.objects.filter(experiment=OuterRef("pk"))
    held = runs.filter(state__in=(RunState.WAITING, RunState.QUEUED)).exclude(message="")
    return (
        experiments.select_related("project", "account__cluster", "account__user", "account__lease")
        .defer("document", "site", "prior")
        .annotate(
            holdup=Subquery(held.values("message")[:1]),
            first_run=Subquery(runs.filter(number=1).values("pk")),
        )
    )
