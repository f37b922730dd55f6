"""The page that trains a finished run further."""

from typing import Any

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_http_methods

from experiments.errors import ActionError
from experiments.services import continuing
from experiments.spec import SpecError
from portal.users.current import current_user
from portal.web.access import find_run
from portal.web.form import cells

WALLTIME = "resources.walltime"


@require_http_methods(["GET", "HEAD", "POST"])
def continue_run(request: HttpRequest, pk: int) -> HttpResponse:
    run = find_run(request, pk, "operate")
    if why := continuing.refusal(run):
        messages.error(request, why)
        return redirect(run)
    before = {f"params.{name}": cells.write_value(value) for name, value in run.params.items()}
    before[WALLTIME] = ""
    typed = {key: request.POST.get(key, text) for key, text in before.items()}
    problems: list[str] = []
    if request.method == "POST":
        try:
            changes = {key: _read(key, text) for key, text in typed.items() if text != before[key]}
            experiment = continuing.continue_run(run, current_user(request), changes)
            return redirect(experiment.runs.get())
        except SpecError as error:
            problems = list(map(str, error.problems))
        except ActionError as error:
            problems = [str(error)]
    walltime = typed.pop(WALLTIME)
    params = [(key, key.removeprefix("params."), text) for key, text in typed.items()]
    context = {"run": run, "params": params, "walltime": walltime, "problems": problems}
    return render(request, "run/continue.html", context)


def _read(key: str, text: str) -> Any:
    if not cells.trimmed(text):
        raise SpecError.at(key, "is empty. Give it a value.")
    try:
        return cells.read_amount(text) if key == WALLTIME else cells.read_value(text)
    except ValueError as error:
        raise SpecError.at(key, str(error)) from None
