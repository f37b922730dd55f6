"""The parts of pages that show what a run ran."""

from typing import Any

from django import template
from django.utils.html import format_html_join
from django.utils.safestring import SafeString

from experiments.files import frozen_code
from experiments.models import Attempt, Experiment, Run
from experiments.queries import provenance
from experiments.spec import diffs
from experiments.spec.checkouts import Checkout

OPEN_LINES = 300  # a file with a longer diff starts folded
_LINE_CLASSES = {"+": "added", "-": "removed", "@": "hunk", "\\": "remark"}

register = template.Library()


@register.inclusion_tag("run/provenance.html")
def run_provenance(run: Run, attempts: list[Attempt]) -> dict[str, Any]:
    started = [attempt for attempt in attempts if attempt.started_at]
    found = provenance.of_run(run, started[-1] if started else None)
    return {
        "run": run,
        "experiment": run.experiment,
        "found": found,
        "checkout": found.checkout,
        "environment": found.environment,
        "pythons": [(it, list(it["packages"].items())) for it in found.environment.pythons],
    }


@register.filter
def checkout(experiment: Experiment) -> Checkout | None:
    return frozen_code.checkout(experiment)


@register.inclusion_tag("code/diff.html")
def show_diff(diff: str) -> dict[str, Any]:
    files = diffs.split(diff)
    return {"files": [(it, _lines(it), len(it.lines) <= OPEN_LINES) for it in files]}


def _lines(file: diffs.FileDiff) -> SafeString:
    """A template's loop would take many times as long."""
    rows = (
        (_LINE_CLASSES.get(line[:1], "same"), line.removeprefix("\\ ").removesuffix("\r"))
        for line in file.body
    )
    return format_html_join("", '<span class="{}">{}\n</span>', rows)
