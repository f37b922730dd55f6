"""Tell a user of GPUs that sit idle. An experiment gets one such notice."""

from datetime import timedelta

from django.db.models import Exists, OuterRef, Q
from django.utils import timezone

from experiments.diagnosis.usage import IDLE_SECONDS, SHORTEST_SECONDS
from experiments.models import Run
from experiments.models.notice import Notice, Occasion
from experiments.models.states import FINAL, Reason
from experiments.models.usage import NodeUsage
from experiments.notifications import create
from experiments.queries import run_usage

MAX_AGE = timedelta(hours=1)
MAX_CHECKS = 20  # runs in one pass


def notify_idle_gpus() -> None:
    is_due = Q(idle_seconds__gte=IDLE_SECONDS) | Q(run__reason=Reason.IDLE_GPU)
    is_due |= Q(idle_seconds__gte=SHORTEST_SECONDS, run__state__in=FINAL)
    idle = NodeUsage.objects.filter(
        is_due, idle_seconds__gt=0, read_at__gt=timezone.now() - MAX_AGE
    )
    sent = Notice.objects.filter(
        experiment=OuterRef("experiment"), occasion=Occasion.IDLE_GPU, is_current=True
    )
    runs = Run.objects.filter(~Exists(sent), pk__in=idle.values("run"), predates_reopening=False)
    for run in runs.select_related("experiment__account__user").order_by("?")[:MAX_CHECKS]:
        if told := _title_and_text(run):
            path = run.get_absolute_url()
            create.notify_experiment(run.experiment, Occasion.IDLE_GPU, *told, path)


def _title_and_text(run: Run) -> tuple[str, str] | None:
    if run.reason == Reason.IDLE_GPU:
        return f"{run.label} was stopped for its idle GPUs", run.message
    attempt = run.attempts.last()
    for finding in run_usage.findings(run, attempt) if attempt else ():
        if finding.code in ("idle_gpu", "unused_gpus"):
            return finding.title, f"Run {run.label}: {finding.evidence}\n{finding.advice}"
    return None
