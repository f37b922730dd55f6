"""What a job is told of an attempt. `remote/resume.sh` and `steps.sh` explain the variables."""

from django.db.models import Subquery

from experiments.diagnosis import is_loss
from experiments.jobscript.rendering import Task
from experiments.models import Attempt, Run


def task_of(run: Run, attempt: int, max_starts: int | None = None) -> Task:
    variables = {}
    if run.first_attempt > 1:
        variables["qboard_first_attempt"] = str(run.first_attempt)
        if run.continued_directory or _had_diverged(run):
            variables["qboard_starts_clean"] = "yes"
    if run.continued_directory:
        variables["qboard_continues"] = run.continued_directory
    if run.input_run_id:
        attempts = Attempt.objects.filter(run=run.input_run_id)
        variables["qboard_input"] = attempts.latest("number").directory
    return Task(run.number, attempt, run.label, run.params, max_starts, variables)


def _had_diverged(run: Run) -> bool:
    """Whether the last curves before the rerun ended in a loss that is not finite."""
    before = run.series.filter(attempt__lt=run.first_attempt, count__gt=0)
    latest = before.order_by("-attempt").values("attempt")[:1]
    ended = before.filter(attempt=Subquery(latest), last_value=None)
    return any(map(is_loss, ended.values_list("tag", flat=True)))
