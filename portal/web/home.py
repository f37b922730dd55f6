"""The home page: a summary of activity, and the list of experiments."""

from typing import Any

from django.core.paginator import Paginator
from django.db.models import OuterRef, QuerySet, Subquery
from django.db.models.functions import Coalesce
from django.http import HttpRequest, HttpResponse, QueryDict
from django.shortcuts import render
from django.views.decorators.http import require_safe

from clusters.sites.health import account_problems
from experiments.models import Experiment, Run
from experiments.models.states import ExperimentState, RunState
from experiments.objective import standings
from experiments.queries import changes
from experiments.queries import experiments as search
from experiments.queries.overview import overview
from experiments.queries.sparklines import sparklines
from experiments.queries.state_counts import count_states
from portal import polling
from portal.users.current import current_user

PAGE_SIZE = 25
_FILTERS = {"project": "Project", "cluster": "Cluster", "user": "Submitted by", "tag": "Tag"}


@require_safe
@polling.page(lambda request: changes.of_home(current_user(request)))
def home(request: HttpRequest) -> HttpResponse:
    wanted = _read_filters(request.GET)
    visible = Experiment.objects.restrict(request.user)
    found = search.find(visible, wanted)
    page = Paginator(found, PAGE_SIZE).get_page(request.GET.get("page"))
    experiments = list(_with_list_columns(found)[(page.number - 1) * PAGE_SIZE :][:PAGE_SIZE])
    summary, choices = overview(current_user(request)), search.choices(visible)
    best = standings.best_groups(experiments)
    for it in (it for it in experiments if it.pk in best):
        it.best_group, it.sparkline_run = best[it.pk], best[it.pk].best_run
    lines = sparklines([(it, it.sparkline_run) for it in experiments])
    context = {
        "page": page,
        "rows": [
            (
                it,
                state_counts,
                [] if it.finished else account_problems(it.account)[:1],
                lines.get(it.pk),
            )
            for it, state_counts in zip(experiments, count_states(experiments), strict=True)
        ],
        "wanted": wanted,
        "is_filtered": any(wanted.values()),
        "filters": [
            (
                name,
                title,
                wanted[name],
                sorted({*choices[name], wanted[name]} - {""}, key=str.lower),
            )
            for name, title in _FILTERS.items()
        ],
        "states": ExperimentState.values,
        "overview": summary,
        "has_experiments": bool(choices["project"]),
        "is_live": any(summary.experiments.values()),
    }
    return render(request, "home/page.html", context)


def _read_filters(query_dict: QueryDict) -> dict[str, Any]:
    def text(name: str) -> str:
        return query_dict.get(name, "").replace("\0", "")[:200]

    return {name: text(name) for name in ("q", *_FILTERS)} | {
        "state": [it for it in query_dict.getlist("state") if it in ExperimentState.values],
        "archived": text("archived") if text("archived") in search.ARCHIVED else "",
        "ordering": text("ordering") if text("ordering") in search.ORDERINGS else "",
    }


def _with_list_columns(experiments: QuerySet[Experiment]) -> QuerySet[Any]:
    runs = Run.objects.filter(experiment=OuterRef("pk")).order_by()
    first = Subquery(runs.filter(number=1).values("pk"))

    def one(state: str, field: str) -> Subquery:
        return Subquery(runs.filter(state=state).order_by("id").values(field)[:1])

    return (
        experiments.select_related("project", "account__cluster", "account__user", "account__lease")
        .prefetch_related("tags")
        .defer("site", "prior", "notes")
        .annotate(
            wait_message=Coalesce(
                one(RunState.QUEUED, "message"), one(RunState.WAITING, "message")
            ),
            first_run=first,
            best_text=standings.best_run_of_ungrouped("objective_text"),
            sparkline_run=Coalesce(
                standings.best_run_of_ungrouped("pk"), one(RunState.RUNNING, "pk"), first
            ),
        )
    )
