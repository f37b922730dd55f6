"""Finding a page's object: 404 for one that the user cannot see, 403 if they may not act on it."""

from django.core.exceptions import PermissionDenied
from django.http import HttpRequest
from django.shortcuts import get_object_or_404

from experiments.models import Experiment, Run
from experiments.models.project import Action

_RELATED = ("project", "upload", "account__cluster", "account__user", "account__lease")
_DENIED_MESSAGES = {
    "edit": "A project's viewers cannot change its experiments.",
    "manage": "Only its submitter and the project's owners may do that.",
    "operate": "That would use the submitter's cluster login, so only they may do it.",
}


def may(request: HttpRequest, experiment: Experiment, action: Action) -> bool:
    return Experiment.objects.restrict(request.user, action).filter(pk=experiment.pk).exists()


def find_experiment(request: HttpRequest, pk: int, action: Action = "view") -> Experiment:
    visible = Experiment.objects.restrict(request.user).select_related(*_RELATED)
    experiment = get_object_or_404(visible, pk=pk)
    _require(request, experiment, action)
    return experiment


def find_run(request: HttpRequest, pk: int, action: Action = "view") -> Run:
    related = (f"experiment__{path}" for path in _RELATED)
    run = get_object_or_404(Run.objects.restrict(request.user).select_related(*related), pk=pk)
    _require(request, run.experiment, action)
    return run


def _require(request: HttpRequest, experiment: Experiment, action: Action) -> None:
    if action != "view" and not may(request, experiment, action):
        raise PermissionDenied(_DENIED_MESSAGES[action])
