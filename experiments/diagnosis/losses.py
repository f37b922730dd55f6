"""A loss that has gone NaN or infinite."""

import math
import re

from experiments.diagnosis.evidence import RunEvidence, RunFinding

_LOSS = re.compile(r"_(?:[a-z]*loss(?:es)?[a-z]?|nll|cost|cross_?entropy)_")
# A best loss starts at infinity, and mixed precision's scale and gradients overflow by design.
_ABOUT_A_LOSS = re.compile(r"_(?:best|min|scale|scaler|scaling|weight|coeff?|grad|norm|std|time)_")


def is_loss(tag: str) -> bool:
    words = "_{}_".format(re.sub(r"[^a-z]+", "_", re.sub(r"([a-z])([A-Z])", r"\1_\2", tag).lower()))
    return bool(_LOSS.search(words)) and not _ABOUT_A_LOSS.search(words)


def diverged(evidence: RunEvidence) -> RunFinding | None:
    """A loss that overflowed once and came back has not diverged."""
    nonfinite = [
        (curve.first_nonfinite_step, curve)
        for curve in evidence.curves
        if curve.first_nonfinite_step is not None
        and not math.isfinite(curve.last_value)
        and is_loss(curve.tag)
    ]
    if not nonfinite:
        return None
    step, curve = min(nonfinite, key=lambda pair: pair[0])
    return RunFinding(
        "nan_loss",
        "The loss is NaN" if math.isnan(curve.last_value) else "The loss is infinite",
        f"{curve.tag} of {curve.source} was first not finite at step {step}, "
        f"and is {curve.last_value} at step {curve.last_step}.",
        "Lower the learning rate or clip the gradients, and check the data for missing values.",
        curve.rank,
    )
