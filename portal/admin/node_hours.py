"""Node-hours and GPU-hours by user and project, as CSV."""

from typing import Any

from django import forms
from django.core.exceptions import PermissionDenied
from django.http import HttpRequest, HttpResponse

from clusters.models import Cluster
from experiments.models import Job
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

    def clean(self) -> dict[str, Any]:
        since, until = self.cleaned_data.get("since"), self.cleaned_data.get("until")
        if since and until and since > until:
            raise forms.ValidationError("The period ends before it starts.")
        return self.cleaned_data


def view(request: HttpRequest) -> HttpResponse:
    if not current_user(request).has_perm("experiments.view_job"):
        raise PermissionDenied
    form = PeriodForm(request.GET or None)
    if not form.is_valid():
        return render_page(request, Job, "node_hours", "Node-hours", form=form)
    return downloads.node_hours(current_user(request), form.cleaned_data)
