"""How a check came out, and how to say why a run went wrong."""

from dataclasses import dataclass

from qboard.json_type import Json

PASSED, FAILED, SKIPPED = "passed", "failed", "skipped"
_LINES = 12  # of a log, to show with a failure

# For a run that ended before its command could start, whichever check it belongs to.
_REMEDIES = {
    "refused": "Give what the scheduler asks for with --queue or --allocation, or add it to the "
    "cluster's directives or options in the admin.",
    "module": "Correct the environment's modules, or choose another with --environment.",
    "setup": "Correct the environment's set-up, or choose another with --environment.",
    **dict.fromkeys(
        ("workdir", "job_failed", "no_record", "launch_failure"),
        "The work directory must be writable from the compute nodes. Change it with "
        "`qboard accounts set CLUSTER --workdir DIR`.",
    ),
}


@dataclass(frozen=True)
class Result:
    outcome: str
    detail: str
    remedy: str = ""


def failure(run: Json, remedy: str) -> Result:
    """A run's own account of its end. The run has its `lines`, since it is deleted afterwards."""
    finding = run["diagnosis"][0] if run["diagnosis"] else {}
    said = [line for line in run["lines"] if line.strip(" -=") and not line.startswith("certify: ")]
    detail = "\n".join(
        [f"The run ended as {run['state']}. {run['message']}".strip(), *said[:_LINES]]
    )
    if finding.get("code") not in (None, "error", "walltime"):
        remedy = f"{finding['advice']} {remedy}"
    return Result(FAILED, detail, _REMEDIES.get(run["reason"], remedy))
