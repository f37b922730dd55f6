"""Clusters, with their queues and environments."""

from datetime import timedelta
from typing import Any

from django import forms
from django.contrib import admin, messages
from django.db.models import QuerySet, Sum
from django.http import HttpRequest, HttpResponse
from django.urls import URLPattern, path
from django.utils import timezone
from django.utils.html import format_html_join

from clusters import schedulers
from clusters.connections.logins import ADDRESS
from clusters.models import Account, Cluster, Environment, Queue
from clusters.sites import changes
from clusters.text import counted
from portal.admin import cluster_setup, presets
from portal.admin.base import RestrictedAdmin, View, superuser_required

_PAUSE_FIELDS = ("paused", "maintenance")
_LIMIT_FIELDS = (
    "max_jobs",
    "slots",
    "poll_interval",
    "max_polls_per_minute",
    "file_interval",
    "grace_period",
)


class ClusterAdmin(RestrictedAdmin[Cluster]):
    staff_fields = ("description", *_PAUSE_FIELDS, *_LIMIT_FIELDS)
    list_display = ["name", "scheduler", "host", "state", "poll_interval", "last_day"]
    actions = ["pause", "start_maintenance", "carry_on"]
    readonly_fields = ["known_options"]
    labels = {"needs_allocation": "Each job must name an account to charge (-A)"}
    fieldsets = [
        (None, {"fields": ["name", "description", *_PAUSE_FIELDS]}),
        (
            "Address",
            {
                "fields": ADDRESS,
                "description": "A change here suspends the cluster's accounts until you resume "
                "them. You can leave the keys empty, save, and fetch them.",
            },
        ),
        (
            "Jobs",
            {
                "fields": [
                    "scheduler",
                    "options",
                    "known_options",
                    "directives",
                    "workdir",
                    "needs_allocation",
                ]
            },
        ),
        ("Load on the cluster", {"fields": _LIMIT_FIELDS}),
    ]

    def get_urls(self) -> list[URLPattern]:
        views: dict[str, tuple[str, View]] = {
            "presets/": ("presets", presets.load),
            "<int:pk>/export/": ("export", presets.export),
            "<int:pk>/setup/": ("setup", cluster_setup.setup_view),
            "requests/<int:pk>/": ("request", cluster_setup.request_view),
        }
        ours = [
            path(route, superuser_required(view), name=f"clusters_cluster_{name}")
            for route, (name, view) in views.items()
        ]
        return ours + super().get_urls()

    def render_change_form(
        self, request: HttpRequest, context: dict[str, Any], *args: Any, **kwargs: Any
    ) -> HttpResponse:
        if edited := context["original"]:
            cluster = Cluster.objects.get(pk=edited.pk)  # an invalid form has changed `edited`
            context["unfinished"] = cluster.unfilled or _suspension_note(cluster)
        return super().render_change_form(request, context, *args, **kwargs)

    def save_model(
        self, request: HttpRequest, obj: Cluster, form: forms.ModelForm[Cluster], change: bool
    ) -> None:
        if change:
            cluster_setup.warn_of_suspension(request, obj, changes.save(obj, form.changed_data))
        else:
            obj.save()

    def response_post_save_add(self, request: HttpRequest, obj: Cluster) -> Any:
        return cluster_setup.redirect_to_setup(obj)

    def get_deleted_objects(self, objs: Any, request: HttpRequest) -> Any:
        objects, counts, _, protected = super().get_deleted_objects(objs, request)
        return objects, counts, set(), protected  # its read-only usage rows are deleted too

    @admin.display
    def state(self, cluster: Cluster) -> str:
        switches = [name for name in _PAUSE_FIELDS if getattr(cluster, name)]
        notes = [*switches, "not set up" if cluster.unfilled else "", _suspension_note(cluster)]
        return ", ".join(filter(None, notes)) or "in use"

    @admin.display(description="logins / scheduler calls in 24 h")
    def last_day(self, cluster: Cluster) -> str:
        recent = cluster.usage.filter(hour__gt=timezone.now() - timedelta(days=1))
        sums = recent.aggregate(a=Sum("logins", default=0), b=Sum("scheduler_calls", default=0))
        return f"{sums['a']:,} / {sums['b']:,}"

    @admin.display(description="options it takes")
    def known_options(self, cluster: Cluster) -> str:
        if cluster.scheduler not in schedulers.NAMES:
            return "Save the cluster to see them."
        options = schedulers.get(cluster.scheduler).options
        return format_html_join("", "<div><code>{}</code>: {}</div>", options.items()) or "None."

    @admin.action(description="Pause: submit nothing", permissions=["change"])
    def pause(self, request: HttpRequest, clusters: QuerySet[Cluster]) -> None:
        self._set_pause_fields(request, clusters, "paused", paused=True)

    @admin.action(description="Start maintenance: do not connect", permissions=["change"])
    def start_maintenance(self, request: HttpRequest, clusters: QuerySet[Cluster]) -> None:
        self._set_pause_fields(request, clusters, "in maintenance", maintenance=True)

    @admin.action(description="End pause and maintenance", permissions=["change"])
    def carry_on(self, request: HttpRequest, clusters: QuerySet[Cluster]) -> None:
        self._set_pause_fields(request, clusters, "back in use", paused=False, maintenance=False)

    def _set_pause_fields(
        self, request: HttpRequest, clusters: QuerySet[Cluster], state: str, **switches: bool
    ) -> None:
        for cluster in clusters:
            for name, value in switches.items():
                setattr(cluster, name, value)
            changes.save(cluster, switches)
            self.log_change(request, cluster, f"Now {state}.")
            messages.success(request, f"Cluster {cluster} is {state}.")


class QueueAdmin(RestrictedAdmin[Queue]):
    staff_fields = tuple(
        field.name for field in Queue._meta.fields if field.name not in ("name", "directives")
    )
    fixed_fields = ("cluster",)
    list_display = ["name", "cluster", "is_default", "max_nodes", "max_walltime", "max_jobs"]
    list_filter = ["cluster"]
    labels = {"max_cpus_per_node": "Max CPUs per node", "max_gpus_per_node": "Max GPUs per node"}


class EnvironmentAdmin(RestrictedAdmin[Environment]):
    fixed_fields = ("cluster",)
    list_display = ["name", "cluster", "is_default"]
    list_filter = ["cluster"]
    labels = {
        "conda": "Conda environment",
        "venv": "Virtual environment",
        "container": "Image",
        "setup": "Set-up script",
        "launcher_args": "Launcher flags",
    }


def _suspension_note(cluster: Cluster) -> str:
    count = cluster.accounts.filter(status=Account.Status.SUSPENDED).count()
    return f"{counted(count, 'suspended account')}." if count else ""
