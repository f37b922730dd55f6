"""The page that evaluates an experiment's best run."""

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_http_methods

from experiments.errors import ActionError
from experiments.objective import standings
from experiments.services import evaluating
from experiments.spec import SpecError, chains
from portal.users.current import current_user
from portal.web.access import find_experiment
from portal.web.form.error_mapping import sentence


@require_http_methods(["GET", "HEAD", "POST"])
def evaluate(request: HttpRequest, pk: int) -> HttpResponse:
    experiment = find_experiment(request, pk, "operate")
    if why := evaluating.refusal(experiment):
        messages.error(request, why)
        return redirect(experiment)
    script = experiment.spec.script
    text = request.POST.get("command", script.text if script else "")
    problems: list[str] = []
    if request.method == "POST":
        try:
            step = evaluating.evaluate(experiment, current_user(request), text)
            return redirect(step.runs.all()[0])
        except SpecError as error:
            problems = [sentence(it.message) for it in error.problems]
        except ActionError as error:
            problems = [str(error)]
    context = {
        "experiment": experiment,
        "best": standings.best_run(experiment) if experiment.finished else None,
        "placeholders": [f"{{{{{it}}}}}" for it in chains.parameter_names(experiment.spec) or ()],
        "text": text,
        "problems": problems,
    }
    return render(request, "experiment/evaluate.html", context)
