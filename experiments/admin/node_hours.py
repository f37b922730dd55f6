"""Node-hours and GPU-hours by user and project, as CSV."""

import csv
from collections.abc import Iterator
from itertools import groupby
from typing import Any

from django import forms
from django.core.exceptions import PermissionDenied
from django.db.models import Count, QuerySet, Sum
from django.http import HttpRequest, HttpResponse

from clusters.admin.base import page
from clusters.models import Cluster
from clusters.views import signed_in
from experiments.models import Job

_USER, _PROJECT = "experiment__account__user__username", "experiment__project__name"
_GPUS = "experiment__site__resources__gpus_per_node"


class PeriodForm(forms.Form):
    since = forms.DateField(required=False, widget=forms.DateInput({"type": "date"}))
    until = forms.DateField(
        required=False,
        widget=forms.DateInput({"type": "date"}),
        help_text="A job counts in full on the day that it started. Both days are included.",
    )
    cluster = forms.ModelChoiceField(Cluster.objects.all(), required=False, empty_label="All")

    def clean(self) -> dict[str, Any]:
        since, until = self.cleaned_data.get("since"), self.cleaned_data.get("until")
        if since and until and since > until:
            raise forms.ValidationError("The period ends before it starts.")
        return self.cleaned_data


def view(request: HttpRequest) -> HttpResponse:
    if not signed_in(request).has_perm("experiments.view_job"):
        raise PermissionDenied
    form = PeriodForm(request.GET or None)
    if not form.is_valid():
        return page(request, Job, "node_hours", "Node-hours", form=form)
    lookups = {
        "since": "started_at__date__gte",
        "until": "started_at__date__lte",
        "cluster": "experiment__account__cluster",
    }
    limits = {lookups[name]: value for name, value in form.cleaned_data.items() if value}
    response = HttpResponse(
        content_type="text/csv; charset=utf-8",
        headers={"Content-Disposition": 'attachment; filename="node-hours.csv"'},
    )
    csv.writer(response).writerows(_rows(Job.objects.restrict(request.user).filter(**limits)))
    return response


def _rows(jobs: QuerySet[Job]) -> Iterator[tuple[object, ...]]:
    yield "user", "project", "jobs", "node_hours", "gpu_hours"
    sums = (
        jobs.filter(node_seconds__gt=0)
        .values(_USER, _PROJECT, _GPUS)
        .annotate(jobs=Count("pk"), seconds=Sum("node_seconds"))
        .order_by(_USER, _PROJECT)
    )
    for names, group in groupby(sums, lambda row: (row[_USER], row[_PROJECT])):
        rows = list(group)
        hours = sum(row["seconds"] for row in rows) / 3600
        gpu_hours = sum(row["seconds"] * (row[_GPUS] or 0) for row in rows) / 3600
        count = sum(row["jobs"] for row in rows)
        yield *map(_as_text, names), count, f"{hours:.4f}", f"{gpu_hours:.4f}"


def _as_text(cell: str) -> str:
    """A spreadsheet would run a cell that looks like a formula."""
    return f"'{cell}" if cell.lstrip().startswith(("=", "+", "-", "@")) else cell
