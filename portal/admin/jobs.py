"""Looking up a job by its scheduler id."""

from typing import Any

from django.contrib import admin, messages
from django.db.models import Prefetch, Q, QuerySet
from django.http import HttpRequest, HttpResponse
from django.urls import URLPattern, path
from django.utils.html import format_html, format_html_join
from django.utils.timezone import localtime

from clusters.schedulers import JobState
from experiments.models import Attempt, Event, Experiment, Job
from experiments.models.states import JobPhase
from experiments.services import actions
from portal.admin import job_outcomes, job_search, node_hours
from portal.admin.base import ReadOnlyMixin, render_page
from portal.templatetags.history import headline
from portal.users.current import current_user

EVENTS_SHOWN = 500


class OpenFilter(admin.SimpleListFilter):
    title = parameter_name = "progress"

    def lookups(self, request: HttpRequest, model_admin: Any) -> list[tuple[str, str]]:
        return [("open", "Not over yet"), ("over", "Over")]

    def queryset(self, request: HttpRequest, jobs: QuerySet[Job]) -> QuerySet[Job]:
        over = Q(phase=JobPhase.CLOSED)
        return jobs.filter({"open": ~over, "over": over}.get(self.value() or "", Q()))


class JobAdmin(ReadOnlyMixin, admin.ModelAdmin[Job]):
    list_display = ["__str__", "name", "cluster", "user", "experiment", "outcome", "sent_at"]
    list_filter = ["experiment__account__cluster", OpenFilter]
    ordering = ["-id"]
    search_fields = ["scheduler_id"]
    search_help_text = "A scheduler's job id, a job's name (qb-...), an experiment or a user."
    actions = ["cancel_experiments"]
    fieldsets = [
        (None, {"fields": ["scheduler_id", "name", "cluster", "user", "experiment_link"]}),
        (
            "History",
            {"fields": ["outcome", "sent_at", "started_at", "ended_at", "nodes", "timeline"]},
        ),
        (
            "What the scheduler last said",
            {"fields": ["checked_at", "said", "exit_code", "comment", "raw_answer"]},
        ),
        ("Script", {"fields": ["job_script"]}),
    ]

    def get_queryset(self, request: HttpRequest) -> QuerySet[Job]:
        jobs = Job.objects.restrict(request.user).defer("experiment__document", "experiment__prior")
        attempts = Attempt.objects.only("job", "run", "is_open", "outcome", "exit_code")
        jobs = jobs.prefetch_related(Prefetch("attempts", attempts))
        return jobs.select_related("experiment__account__cluster", "experiment__account__user")

    def get_search_results(
        self, request: HttpRequest, queryset: QuerySet[Job], search_term: str
    ) -> tuple[QuerySet[Job], bool]:
        if not (term := search_term.strip()):
            return queryset, False
        return queryset.filter(
            job_search.by_id("scheduler_id", term)
            | Q(token=term.removeprefix("qb-"))
            | (Q() if term.isdigit() else Q(experiment__name__icontains=term))
            | Q(experiment__account__username=term)
            | Q(experiment__account__user__username=term)
        ), False

    def changelist_view(self, request: HttpRequest, extra_context: Any = None) -> HttpResponse:
        term = request.GET.get("q", "").replace("\0", "").strip()
        others = job_search.others(current_user(request), term) if term else []
        return super().changelist_view(request, {"other_jobs": others})

    def history_view(
        self, request: HttpRequest, object_id: str, extra_context: Any = None
    ) -> HttpResponse:
        """Django's own lists the edits made in the admin, and a job has none."""
        job = self.get_object(request, object_id)
        if job is None or not self.has_view_permission(request, job):
            return super().history_view(request, object_id)
        return render_page(
            request, Job, "history", f"History of job {job}", events=self.timeline(job)
        )

    def get_urls(self) -> list[URLPattern]:
        view = self.admin_site.admin_view(node_hours.view)
        return [path("node-hours/", view, name="experiments_job_node_hours"), *super().get_urls()]

    @admin.action(description="Cancel the experiments of these jobs", permissions=["view"])
    def cancel_experiments(self, request: HttpRequest, jobs: QuerySet[Job]) -> HttpResponse | None:
        chosen = Experiment.objects.filter(pk__in=jobs.values("experiment"))
        if "confirmed" not in request.POST:
            one_each = {experiment: pk for pk, experiment in jobs.values_list("pk", "experiment")}
            context = {"experiments": chosen.select_related("account__user"), "jobs": one_each}
            return render_page(request, Job, "cancel", "Cancel these experiments?", **context)
        allowed = set(Experiment.objects.restrict(request.user, "edit").filter(pk__in=chosen))
        for experiment in chosen:
            if experiment not in allowed:
                messages.error(request, f"You may not cancel {experiment}.")
            elif experiment.finished:
                messages.info(request, f"{experiment} has already finished.")
            else:
                actions.cancel(experiment, current_user(request))
                messages.success(request, f"Cancelling {experiment}.")
        return None

    @admin.display
    def outcome(self, job: Job) -> str:
        return job_outcomes.describe(job)

    @admin.display(description="state")
    def said(self, job: Job) -> str:
        state = "no longer listed" if job.state == JobState.GONE else job.state
        return f"{state} ({job.cause.replace('_', ' ')})" if job.cause else state

    @admin.display
    def cluster(self, job: Job) -> str:
        return job.experiment.account.cluster.name

    @admin.display
    def user(self, job: Job) -> str:
        account = job.experiment.account
        return f"{account.user} (as {account.username})"

    @admin.display(description="experiment")
    def experiment_link(self, job: Job) -> str:
        experiment = job.experiment
        link = experiment.get_absolute_url()
        return format_html('<a href="{}">{}</a> ({})', link, experiment, experiment.state)

    @admin.display(description="events")
    def timeline(self, job: Job) -> str:
        of_runs = Q(job=None, run__in=job.attempts.values("run"))
        events = Event.objects.filter(
            Q(job=job) | of_runs | Q(job=None, run=None), experiment=job.experiment_id
        )
        latest = events.select_related("user", "run").order_by("-id")[:EVENTS_SHOWN]
        rows = (
            (
                f"{localtime(e.at):%Y-%m-%d %H:%M:%S}",
                e.user or "",
                e.run or "",
                headline(e),
                e.message,
            )
            for e in reversed(latest)
        )
        return format_html(
            "<table>{}</table>", format_html_join("", f"<tr>{'<td>{}</td>' * 5}</tr>", rows)
        )

    @admin.display
    def raw_answer(self, job: Job) -> str:
        return format_html("<pre>{}</pre>", job.answer)

    @admin.display
    def job_script(self, job: Job) -> str:
        return format_html("<pre>{}</pre>", job.script)
