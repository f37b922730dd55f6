"""Looking up a job by its scheduler id."""

from django.contrib import admin, messages
from django.db.models import Q, QuerySet
from django.http import HttpRequest
from django.urls import URLPattern, path
from django.utils.html import format_html, format_html_join
from django.utils.timezone import localtime

from experiments.models import Event, Experiment, Job
from experiments.services import actions
from portal.admin import node_hours
from portal.admin.base import ReadOnlyMixin
from portal.users.current import current_user

EVENTS_SHOWN = 500


class JobAdmin(ReadOnlyMixin, admin.ModelAdmin[Job]):
    list_display = ["__str__", "name", "cluster", "user", "experiment", "phase", "state", "sent_at"]
    list_filter = ["experiment__account__cluster", "phase"]
    ordering = ["-id"]
    search_fields = ["scheduler_id"]
    search_help_text = "A scheduler's job id, a job's name (qb-...), an experiment or a user."
    actions = ["cancel_experiments"]
    fieldsets = [
        (None, {"fields": ["scheduler_id", "name", "cluster", "user", "experiment_link"]}),
        (
            "History",
            {"fields": ["phase", "sent_at", "started_at", "ended_at", "nodes", "timeline"]},
        ),
        (
            "What the scheduler last said",
            {"fields": ["checked_at", "state", "cause", "exit_code", "comment", "raw_answer"]},
        ),
        ("Script", {"fields": ["job_script"]}),
    ]

    def get_queryset(self, request: HttpRequest) -> QuerySet[Job]:
        jobs = Job.objects.restrict(request.user).defer("experiment__document", "experiment__prior")
        return jobs.select_related("experiment__account__cluster", "experiment__account__user")

    def get_search_results(
        self, request: HttpRequest, queryset: QuerySet[Job], search_term: str
    ) -> tuple[QuerySet[Job], bool]:
        if not (term := search_term.strip()):
            return queryset, False
        number = term.partition(".")[0] if term[0].isdigit() else term  # PBS adds its server's name
        return queryset.filter(
            Q(scheduler_id__in=[term, number])
            | Q(scheduler_id__startswith=f"{number}.")
            | Q(token=term.removeprefix("qb-"))
            | (Q() if term.isdigit() else Q(experiment__name__icontains=term))
            | Q(experiment__account__username=term)
            | Q(experiment__account__user__username=term)
        ), False

    def get_urls(self) -> list[URLPattern]:
        view = self.admin_site.admin_view(node_hours.view)
        return [path("node-hours/", view, name="experiments_job_node_hours"), *super().get_urls()]

    @admin.action(description="Cancel the experiments of these jobs", permissions=["view"])
    def cancel_experiments(self, request: HttpRequest, jobs: QuerySet[Job]) -> None:
        chosen = Experiment.objects.filter(pk__in=jobs.values("experiment"))
        allowed = set(Experiment.objects.restrict(request.user, "edit").filter(pk__in=chosen))
        for experiment in chosen:
            if experiment not in allowed:
                messages.error(request, f"You may not cancel {experiment}.")
            elif experiment.finished:
                messages.info(request, f"{experiment} has already finished.")
            else:
                actions.cancel(experiment, current_user(request))
                messages.success(request, f"Cancelling {experiment}.")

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
            (f"{localtime(e.at):%Y-%m-%d %H:%M:%S}", e.user or "", e.run or "", e.kind, e.message)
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
