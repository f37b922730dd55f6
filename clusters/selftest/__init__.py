"""Whether an account works, step by step, from reaching the host to running a job."""

from functools import partial
from typing import Any

from clusters.connections import pool
from clusters.errors import ClusterError
from clusters.models import Request
from clusters.selftest import login, probes, tiny_job
from clusters.selftest.steps import Progress, Step, StepResult, StepStatus
from clusters.worker import prompts, requests
from clusters.worker.requests import CallAgain

SELF_TEST = "self_test"
SIGN_IN = "sign_in"

_PROBES = {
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
        for step, probe in _PROBES.items():
            if progress.has_failed:
                break
            requests.report_progress(request, progress.dump())
            try:
                progress.findings[step] = probe(account)
            except ClusterError as error:
                remedy = "Check that `bash -l -c true` ends at once in a terminal there."
                progress.findings[step] = StepResult(StepStatus.FAILED, str(error), remedy)
        if progress.has_failed:
            return progress.dump()
        requests.report_progress(request, progress.dump())
    pause = tiny_job.advance(account, progress)
    return progress.dump() if pause is None else CallAgain(pause, progress.dump())
