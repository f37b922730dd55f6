"""Why a run failed or is going wrong, from its logs and curves."""

from experiments.diagnosis import failures, isolation, losses, pace, startup
from experiments.diagnosis.errors import final_error, first_error, is_secondary, last_message
from experiments.diagnosis.evidence import CurveEvidence, RankEvidence, RunEvidence, RunFinding
from experiments.diagnosis.losses import is_loss

__all__ = [
    "CurveEvidence",
    "RankEvidence",
    "RunEvidence",
    "RunFinding",
    "diagnose",
    "final_error",
    "first_error",
    "is_loss",
    "is_secondary",
    "last_message",
]

# Findings are listed in this order, so the likeliest cause comes first.
RULES = (
    failures.root_cause,
    failures.error_despite_success,
    failures.walltime,
    isolation.training_alone,
    losses.diverged,
    pace.absent_ranks,
    pace.silent_ranks,
    pace.stalled,
    startup.stuck_before_first_point,
    pace.slow_ranks,
)


def diagnose(evidence: RunEvidence) -> list[RunFinding]:
    return [finding for rule in RULES if (finding := rule(evidence))]
