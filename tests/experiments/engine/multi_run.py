"""What the tests of plans, searches and packing share."""

from collections import Counter
from pathlib import Path

from experiments.models import Attempt

# Each execution signs the ledger with its directory, which names its run and attempt.
SIGN = 'echo "$QBOARD_RUN_DIR" >>"$QBOARD_EXPERIMENT_DIR/ledger"; '
# Waits until `release` lets this run go on.
GATE = 'until [ -e "$QBOARD_EXPERIMENT_DIR/go" -o -e "$QBOARD_EXPERIMENT_DIR/go-$QBOARD_RUN_LABEL" ]; do sleep 0.1; done; '  # noqa: E501


def directory(experiment):
    experiment.refresh_from_db()
    return Path(experiment.directory)


def release(experiment, label=None):
    (directory(experiment) / (f"go-{label}" if label else "go")).touch()


def ledger(experiment):
    path = directory(experiment) / "ledger"
    return path.read_text().splitlines() if experiment.directory and path.exists() else []


def assert_each_attempt_ran_once(experiment):
    begun = Attempt.objects.filter(run__experiment=experiment).exclude(started_at=None)
    assert sorted(ledger(experiment)) == sorted(attempt.directory for attempt in begun)


def states(experiment):
    return Counter(experiment.runs.values_list("state", flat=True))


def verdict(experiment):
    experiment.refresh_from_db()
    return experiment.state, experiment.reason


def rows(*labels):
    return [{"id": label} for label in labels]


def is_alive(pid):
    try:
        return ") Z " not in Path(f"/proc/{pid}/stat").read_text()
    except OSError:
        return False
