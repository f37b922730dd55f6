"""Node-hours and GPU-hours by user and project, and what was used of them."""

from typing import Any

from django import forms
from django.core.exceptions import PermissionDenied
from django.http import HttpRequest, HttpResponse

from clusters.models import Cluster
from experiments.models import Job
from experiments.queries.node_hours import used_table
from portal import downloads
from portal.admin.base import render_page
from portal.users.current import current_user


class PeriodForm(forms.Form):
    since = forms.DateField(required=False, widget=forms.DateInput({"type": "date"}))
    until = forms.DateField(
        required=False,
        widget=forms.DateInput({"type": "date"}),
        help_text="A job counts in full on the day that it started. Both days are included.",
    )
    cluster = forms.ModelChoiceField(Cluster.objects.all(), required=False, empty_label="All")
    usage = forms.BooleanField(
        required=False, initial=True, label="Used against requested", help_text="In the CSV file."
    )

    def clean(self) -> dict[str, Any]:
        since, until = self.cleaned_data.get("since"), self.cleaned_data.get("until")
        if since and until and since > until:
            raise forms.ValidationError("The period ends before it starts.")
        return self.cleaned_data


def view(request: HttpRequest) -> HttpResponse:
    if not current_user(request).has_perm("experiments.view_job"):
        raise PermissionDenied
    form = PeriodForm(request.GET or None)
    if form.is_valid() and "show" not in request.GET:
        return downloads.node_hours(current_user(request), form.cleaned_data)
    period = form.cleaned_data if form.is_bound else dict.fromkeys(form.fields)
    rows = [] if form.errors else list(used_table(current_user(request), period))[1:]
    shown = [(row[:3], row[3], [*map(_share, row[5::2], row[6::2])]) for row in rows]
    return render_page(request, Job, "node_hours", "Node-hours", form=form, rows=shown)


def _share(requested: Any, used: Any) -> str:
    whole, part = float(requested), float(used)
    return f"{part:,.2f} of {whole:,.2f} ({part / whole:.0%})" if whole else "\N{EN DASH}"
