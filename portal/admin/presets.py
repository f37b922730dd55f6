"""Importing and exporting cluster presets."""

from typing import Any

from django import forms
from django.contrib import admin, messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404
from django.utils.http import content_disposition_header

from clusters import presets
from clusters.models import Cluster
from portal.admin.base import render_page
from portal.admin.cluster_setup import redirect_to_setup


class PresetForm(forms.Form):
    preset = forms.ChoiceField(
        required=False, choices=lambda: [("", "---------"), *((n, n) for n in presets.names())]
    )
    file = forms.FileField(
        label="Or a file",
        required=False,
        help_text="Read it first: its environments and directives will run under users' logins, "
        "and its host keys are trusted.",
    )
    name = forms.SlugField(required=False, help_text="Leave empty for the preset's.")
    host = forms.CharField(required=False, help_text="The login host. It can be filled in later.")

    def clean(self) -> dict[str, Any]:
        if not self.errors and bool(self.cleaned_data["preset"]) == bool(self.cleaned_data["file"]):
            raise forms.ValidationError("Choose either a preset or a file.")
        return self.cleaned_data


def load(request: HttpRequest) -> HttpResponse:
    form = PresetForm(request.POST, request.FILES) if request.method == "POST" else PresetForm()
    if form.is_valid():
        data = form.cleaned_data
        file = data["file"]
        raw = file.read(presets.MAX_BYTES + 1) if file else presets.shipped(data["preset"])
        try:
            cluster = presets.load(raw, name=data["name"], host=data["host"])
        except presets.PresetError as error:
            form.add_error(None, f"{file or data['preset']}: {error}")
        else:
            admin.site.get_model_admin(Cluster).log_addition(request, cluster, "From a preset.")
            messages.success(request, f"Added cluster {cluster}.")
            return redirect_to_setup(cluster)
    shipped = presets.descriptions()
    return render_page(request, Cluster, "presets", "Add from a preset", form=form, shipped=shipped)


def export(request: HttpRequest, pk: int) -> HttpResponse:
    cluster = get_object_or_404(Cluster, pk=pk)
    disposition = content_disposition_header(True, f"{cluster.name}.yaml") or ""
    headers = {"Content-Disposition": disposition}
    return HttpResponse(presets.export(cluster), "application/yaml; charset=utf-8", headers=headers)
