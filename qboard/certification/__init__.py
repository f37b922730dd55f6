"""Certifying a cluster: small experiments go through the portal, and their outcomes are checked."""

import logging
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING

from qboard.certification.checks import CHECKS, JOB, LAUNCHERS, Check, installed_launchers
from qboard.certification.experiments import Experiments
from qboard.certification.results import FAILED, PASSED, SKIPPED, Result
from qboard.certification.settings import Settings
from qboard.errors import Invalid, Refused
from qboard.json_type import Json

if TYPE_CHECKING:
    from qboard.client import Client

__all__ = ["CHECKS", "certify"]

log = logging.getLogger("qboard")


def certify(
    client: "Client",
    cluster: str,
    *,
    only: Iterable[str] = (),
    queue: str = "",
    allocation: str = "",
    environment: str = "",
    nodes: int | None = None,
    timeout: float = 3600,
    keep: bool = False,
    on_check: Callable[[Json], None] | None = None,
) -> Json:
    """Whether it `passed`, its `checks`, and the experiments that are `left` in the portal."""
    named = [only] if isinstance(only, str) else list(only)
    if unknown := [name for name in named if name not in CHECKS]:
        raise Invalid(f"There is no check {unknown[0]}. Choose from {', '.join(CHECKS)}.")
    settings = Settings.choose(_usable(client, cluster), queue, allocation, environment, nodes)
    wanted = [it for it in CHECKS.values() if it is not JOB and (not named or it.name in named)]
    results: dict[str, Json] = {}

    def report(check: Check, result: Result) -> None:
        outcome = FAILED if result.outcome == SKIPPED and check.name in named else result.outcome
        row = {"outcome": outcome, "detail": result.detail}
        row["remedy"] = result.remedy.replace("CLUSTER", settings.cluster)
        results[check.name] = {"check": check.name, **row}
        if on_check:
            on_check(results[check.name])

    experiments = Experiments(client, settings, timeout)
    try:
        experiments.submit(JOB)  # a wrong queue or environment raises here, before any job is sent
        log.warning("Certifying %s. The first job finds the launchers there.", settings.cluster)
        [(_, first, runs)] = experiments.outcomes()
        report(JOB, first)
        installed = installed_launchers(runs[0]) if first.outcome == PASSED else []
        for check in wanted:
            if first.outcome != PASSED:
                report(check, Result(SKIPPED, "It needs the first job to work."))
            elif result := _submit(experiments, check, installed):
                report(check, result)
        if experiments.awaited:
            log.warning("Waiting for %s.", ", ".join(experiments.awaited))
        for check, result, _ in experiments.outcomes():
            report(check, result)
    finally:
        left = experiments.clean_up(keep=keep)
    rows = [results[name] for name in CHECKS if name in results]
    passed = all(row["outcome"] != FAILED for row in rows)
    return {"cluster": settings.cluster, "passed": passed, "checks": rows, "left": left}


def _usable(client: "Client", name: str) -> Json:
    cluster = client.cluster(name)
    if cluster["paused"] or cluster["maintenance"]:
        raise Refused(f"{cluster['name']} is paused or in maintenance, so no job would be sent.")
    return cluster


def _submit(experiments: Experiments, check: Check, installed: list[str]) -> Result | None:
    """Gives a result if there is nothing to wait for."""
    if check.name in LAUNCHERS:
        if check.name == "srun" and experiments.settings.scheduler != "slurm":
            return Result(SKIPPED, "It needs Slurm.")
        if check.name not in installed:
            advice = "To try it, name an environment that has it with --environment."
            return Result(SKIPPED, f"Jobs find no {check.name} on their PATH.", advice)
    try:
        experiments.submit(check)
    except Invalid as error:
        advice = "Choose another queue with --queue, or another size with --nodes."
        return Result(FAILED, f"The portal refused it. {error}", advice)
    return None
