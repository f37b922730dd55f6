"""The page that deletes an experiment, and shows the progress of deleting its remote files."""

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse
from django.views.decorators.http import require_http_methods

from experiments.errors import ActionError
from experiments.models.deletion import DeletedExperiment
from experiments.services import deletion, moving, remote_deletion
from portal.users.current import current_user
from portal.web.access import find_experiment, may
from portal.web.form_errors import as_messages

TEMPLATE = "experiment/delete.html"


@require_http_methods(["GET", "HEAD", "POST"])
def delete_page(request: HttpRequest, pk: int) -> HttpResponse:
    user = current_user(request)
    status = remote_deletion.status(pk, user)
    if status and status.state == "deleted":
        return render(request, TEMPLATE, {"status": status})
    experiment = find_experiment(request, pk)
    moving.require_manager(experiment, user)
    if request.method == "POST":
        with as_messages(request):
            match request.POST.get("files"):
                case "delete":
                    remote_deletion.start(experiment, user)
                case "keep":
                    deletion.delete(experiment, user)
                    record = DeletedExperiment.objects.get(pk=pk)
                    messages.success(request, remote_deletion.deletion_message(record))
                    return redirect("home")
                case _:
                    raise ActionError("Choose what happens to its files on the cluster.")
        # After a refusal the form comes back, and must not have changed the choice.
        choice = "?files=delete" if request.POST.get("files") == "delete" else ""
        return redirect(reverse("experiment-delete", args=[pk]) + choice)
    may_operate = may(request, experiment, "operate")
    context = {
        "experiment": experiment,
        "status": status,
        "obstacle": deletion.refusal_reason(experiment),
        "directory": experiment.expected_directory,
        "run_count": experiment.runs.count(),
        "may_operate": may_operate,
        "deletes_files": may_operate and (status or request.GET.get("files") == "delete"),
    }
    return render(request, TEMPLATE, context)
