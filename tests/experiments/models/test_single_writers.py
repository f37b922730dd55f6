"""Events and jobs' phases each have one writer, so that their rules cannot be bypassed."""

import re
from pathlib import Path

import pytest

from clusters.schedulers import JobState
from experiments.models import EventKind
from experiments.models.states import ExperimentState, RunState

ROOT = Path(__file__).parents[3]
WRITES_EVENT = r"(\bEvent\.objects|\.events)\.\w*create\(|(?<![.\w])Event\("
WRITES_PHASE = r"\.phase\b[\w., ]* = |\b(update|create|Job)\([^()]*\bphase="


def files_matching(pattern):
    return {
        str(path.relative_to(ROOT))
        for package in ("experiments", "portal")
        for path in (ROOT / package).rglob("*.py")
        if not {"migrations", "readers"} & set(path.parts) and re.search(pattern, path.read_text())
    }


def test_only_the_event_model_creates_events():
    assert files_matching(WRITES_EVENT) == {"experiments/models/event.py"}


def test_only_the_job_model_changes_a_phase():
    # A restore works on the backup's historical models, which have no methods.
    assert files_matching(WRITES_PHASE) == {"experiments/models/job.py", "portal/backup/restore.py"}


@pytest.mark.parametrize(
    ("prefix", "states"), [("", RunState), ("", ExperimentState), ("job ", JobState)]
)
def test_every_state_has_an_event_kind(prefix, states):
    assert {f"{prefix}{state}" for state in states} <= set(EventKind)
