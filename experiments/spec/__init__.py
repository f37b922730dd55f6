"""The experiment file: text in, validated values out."""

from experiments.spec.attachments import attach
from experiments.spec.code import Code
from experiments.spec.commands import command_for
from experiments.spec.documents import load, loads
from experiments.spec.errors import Problem, SpecError
from experiments.spec.model import Spec
from experiments.spec.parsing import parse
from experiments.spec.placeholders import render_command
from experiments.spec.plans import PlannedRun
from experiments.spec.search import EarlyStopping, Search
from experiments.spec.sections import (
    Candle,
    Metrics,
    Objective,
    Pack,
    RunResources,
    TimelineOptions,
)
from experiments.spec.warnings import spec_warnings

__all__ = [
    "Candle",
    "Code",
    "EarlyStopping",
    "Metrics",
    "Objective",
    "Pack",
    "PlannedRun",
    "Problem",
    "RunResources",
    "Search",
    "Spec",
    "SpecError",
    "TimelineOptions",
    "attach",
    "command_for",
    "load",
    "loads",
    "parse",
    "render_command",
    "spec_warnings",
]
