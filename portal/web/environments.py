"""The pages on which users keep environments of their own."""

from typing import Any

from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_http_methods, require_POST

from clusters.models import PersonalEnvironment
from clusters.sites import environments
from portal.forms import MergingForm
from portal.users.account_forms import without_credentials
from portal.users.current import current_user

_CODE = {"rows": 3, "spellcheck": "false", "autocapitalize": "off"}


class EnvironmentForm(MergingForm, forms.ModelForm[PersonalEnvironment]):
    class Meta:
        model = PersonalEnvironment
        fields = ["account", "name", "modules", "conda", "venv", "container", "setup", "is_default"]
        labels = {
            "account": "Cluster account",
            "conda": "Conda environment",
            "venv": "Virtual environment",
            "container": "Image",
            "setup": "Set-up script",
            "is_default": "Use it when an experiment names none",
        }
        help_texts = {"name": "As in pytorch-2.3. Experiments choose it by this name."}
        widgets = {"modules": forms.Textarea(_CODE), "setup": forms.Textarea(_CODE)}

    def __init__(self, request: HttpRequest, instance: PersonalEnvironment | None = None) -> None:
        super().__init__(request.POST if request.method == "POST" else None, instance=instance)
        choice: Any = self.fields["account"]
        choice.empty_label = None
        choice.queryset = current_user(request).accounts.select_related("cluster")

    def clean_setup(self) -> str:
        return without_credentials(self.cleaned_data["setup"])


@require_http_methods(["GET", "HEAD", "POST"])
def environment_list(request: HttpRequest) -> HttpResponse:
    own = PersonalEnvironment.objects.filter(account__user=current_user(request))
    context = {"environments": own.select_related("account__cluster")}
    return _form_page(request, EnvironmentForm(request), context)


@require_http_methods(["GET", "HEAD", "POST"])
def environment_page(request: HttpRequest, pk: int) -> HttpResponse:
    form = EnvironmentForm(request, _own(request, pk))
    return _form_page(request, form, {"edited": _own(request, pk)})


@require_POST
def delete(request: HttpRequest, pk: int) -> HttpResponse:
    environment = _own(request, pk)
    environment.delete()
    messages.success(request, f"Environment {environment} is removed.")
    return redirect("environments")


def _own(request: HttpRequest, pk: int) -> PersonalEnvironment:
    return get_object_or_404(PersonalEnvironment, pk=pk, account__user=current_user(request))


def _form_page(
    request: HttpRequest, form: EnvironmentForm, context: dict[str, Any]
) -> HttpResponse:
    if form.is_valid():
        environments.save_personal(form.instance)
        messages.success(request, f"Environment {form.instance} is saved.")
        return redirect("environments")
    return render(request, "profile/environments.html", context | {"form": form})
