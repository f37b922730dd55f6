"""Proposes points to try, recommends the best, and finds runs that are not worth finishing."""

from experiments.search.methods import METHODS, suggest
from experiments.search.ranking import rank, recommend

__all__ = ["METHODS", "rank", "recommend", "suggest"]
