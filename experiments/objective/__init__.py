"""The one number by which an experiment's runs are ranked."""

from experiments.objective.choice import is_likely, might_need
from experiments.objective.measuring import measure, score
from experiments.objective.recording import record

__all__ = ["is_likely", "measure", "might_need", "record", "score"]
