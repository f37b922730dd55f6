"""Proposes points to try, and finds runs that are not worth finishing."""

from experiments.search.methods import METHODS, suggest

__all__ = ["METHODS", "suggest"]
