"""Whether an account works, step by step, from reaching the host to running a job."""

from collections.abc import Callable
from functools import partial
from typing import Any

from clusters.connections import pool
from clusters.errors import ClusterError
from clusters.models import Account, Request
from clusters.selftest import detection, login, probes, tiny_job
from clusters.selftest.steps import Progress, Step, StepResult, StepStatus
from clusters.worker import prompts, requests
from clusters.worker.requests import CallAgain

SELF_TEST = "self_test"
SIGN_IN = "sign_in"

_PROBES: dict[Step, Callable[[Account], StepResult]] = {
    Step.NOISE: probes.startup_output,
    Step.SCHEDULER: probes.scheduler_version,
    Step.WORKDIR: probes.work_directory,
    Step.SPACE: probes.free_space,
}


def sign_in(request: Request) -> dict[str, Any]:
    assert request.account
    pool.connect(request.account, partial(prompts.ask, request))
    return {}


def self_test(request: Request) -> dict[str, Any] | CallAgain:
    """Called again, with the progress so far, for as long as the tiny job is in the scheduler."""
    account, progress = request.account, Progress.load(request.result)
    assert account
    if not progress.job:
        progress.findings = login.check(account, partial(prompts.ask, request))
        if progress.has_failed:  # the account's status says why
            return progress.dump()
        _probe(request, account, progress)
    if not progress.has_failed and (pause := tiny_job.advance(account, progress)):
        return CallAgain(pause, progress.dump())
    Account.objects.filter(pk=account.pk).update(test_failure=progress.failure)
    return progress.dump()


def _probe(request: Request, account: Account, progress: Progress) -> None:
    steps = dict(_PROBES)
    if account.user.is_superuser and (account.cluster.is_draft or "detect" in request.arguments):
        wanted = request.arguments.get("detect", "")
        steps[Step.SCHEDULER] = partial(detection.describe_cluster, wanted=wanted)
    for step, probe in steps.items():
        requests.report_progress(request, progress.dump())
        try:
            progress.findings[step] = probe(account)
        except ClusterError as error:
            remedy = "Check that `bash -l -c true` ends at once in a terminal there."
            progress.findings[step] = StepResult(StepStatus.FAILED, str(error), remedy)
        if progress.has_failed:
            return
    requests.report_progress(request, progress.dump())
