"""Why a run failed or is going wrong, from its logs and curves."""

from experiments.diagnosis import failures, isolation, losses, pace
from experiments.diagnosis.errors import first_error, is_echo
from experiments.diagnosis.evidence import CurveEvidence, Evidence, Finding, RankEvidence
from experiments.diagnosis.losses import is_loss

__all__ = [
    "CurveEvidence",
    "Evidence",
    "Finding",
    "RankEvidence",
    "diagnose",
    "first_error",
    "is_echo",
    "is_loss",
]

# The most telling first.
RULES = (
    failures.cause_of_death,
    failures.walltime,
    isolation.training_alone,
    losses.diverged,
    pace.absent_ranks,
    pace.silent_ranks,
    pace.stalled,
    pace.slow_ranks,
)


def diagnose(evidence: Evidence) -> list[Finding]:
    return [finding for rule in RULES if (finding := rule(evidence))]
