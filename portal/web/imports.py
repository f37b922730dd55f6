"""The page that imports folders of results."""

from typing import Any

from django import forms
from django.contrib import messages
from django.contrib.auth.models import User
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse
from django.views.decorators.http import require_http_methods

from clusters.models import Request
from experiments.errors import ActionError
from experiments.models import Project
from experiments.services.importing import archive, cluster, folders
from experiments.spec import SpecError
from experiments.spec.archives import SUFFIXES
from portal.users.current import current_user


class ImportForm(forms.Form):
    name = forms.CharField(required=False, help_text="By default, the folder's.")
    project = forms.ChoiceField(required=False)

    def __init__(self, user: User, *args: Any, **options: Any) -> None:
        super().__init__(*args, **options)
        shared = Project.objects.restrict(user, "edit").filter(private_to=None)
        self.set_choices("project", [("", "Private"), *((it.name, it.name) for it in shared)])
        self.order_fields([name for name in self.fields if name not in ImportForm.base_fields])

    def set_choices(self, name: str, choices: list[tuple[str, str]]) -> None:
        self.fields[name].choices = choices  # type: ignore[attr-defined]


class ClusterForm(ImportForm):
    cluster = forms.ChoiceField()
    glob = forms.CharField(
        label="Folders",
        widget=forms.TextInput({"placeholder": "multirun/*/*"}),
        help_text="A pattern, or one folder to search for runs. A relative path starts at home.",
    )

    def __init__(self, user: User, *args: Any, **options: Any) -> None:
        super().__init__(user, *args, **options)
        self.clusters = [it.cluster.name for it in user.accounts.select_related("cluster")]
        self.set_choices("cluster", [(name, name) for name in self.clusters])


class ArchiveForm(ImportForm):
    file = forms.FileField(
        label="Archive",
        widget=forms.FileInput({"accept": ",".join([*SUFFIXES, ".gz"])}),
        help_text="A zip or tar of the folder. Checkpoints can be left out.",
    )


@require_http_methods(["GET", "HEAD", "POST"])
def import_page(request: HttpRequest) -> HttpResponse:
    user, task = current_user(request), None
    if (pk := request.GET.get("request", "")).isdecimal() and len(pk) < 18:
        task = get_object_or_404(Request, pk=pk, user=user, kind=cluster.KIND)
        if task.state == Request.State.DONE:
            return _done(request, **task.result)
    initial = {"cluster": task.cluster.name, **task.arguments} if task else {}
    by_cluster: ImportForm = ClusterForm(user, initial=initial, auto_id="cluster_%s")
    by_archive: ImportForm = ArchiveForm(user, auto_id="archive_%s")
    if request.method == "POST":
        form: ImportForm
        if "glob" in request.POST:
            form = by_cluster = ClusterForm(user, request.POST, auto_id="cluster_%s")
        else:
            form = by_archive = ArchiveForm(user, request.POST, request.FILES, auto_id="archive_%s")
        if form.is_valid() and (response := _start(request, form)):
            return response
    context = {"by_cluster": by_cluster, "by_archive": by_archive, "task": task}
    return render(request, "imports/page.html", context)


def _start(request: HttpRequest, form: ImportForm) -> HttpResponse | None:
    user, given = current_user(request), dict(form.cleaned_data)
    try:
        if isinstance(form, ClusterForm):
            return redirect(f"{reverse('import')}?request={cluster.start(user, **given).pk}")
        return _done(request, **archive.store(user, given.pop("file").file, **given).to_json())
    except SpecError as error:
        for it in error.problems:
            form.add_error(it.field if it.field in form.fields else None, it.message)
    except ActionError as error:
        form.add_error(None, str(error))
    return None


def _done(request: HttpRequest, experiment: int, added: int, updated: int) -> HttpResponse:
    messages.success(request, folders.summary(added, updated))
    if "HX-Request" in request.headers:
        return HttpResponse(headers={"HX-Redirect": reverse("experiment", args=[experiment])})
    return redirect("experiment", experiment)
