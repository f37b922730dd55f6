"""Ways to step the engine by hand, and to count what really ran."""

import os
from pathlib import Path

from django.utils import timezone

from clusters.connections import workers
from clusters.models import Lease
from experiments.engine import lease

LEDGER = 'echo ran >> "$QBOARD_CHECKPOINT_DIR/ledger"'


def executions(experiment):
    experiment.refresh_from_db()
    ledger = Path(experiment.directory, "1/checkpoints/ledger")
    return len(ledger.read_text().splitlines()) if ledger.exists() else 0


def begin(account):
    account.refresh_from_db()
    workers.claim_account(account.pk)
    Lease.objects.update(due_at=timezone.now())
    return lease.acquire(account)


def wrap_qsub(tmp_path, monkeypatch, body):
    """Put a qsub of our own in front. In `body`, `real` is the stand-in's."""
    directory = tmp_path / "front"
    directory.mkdir()
    script = f'#!/bin/bash\nreal() {{ PATH=${{PATH#*:}} qsub "$@"; }}\n{body}\n'
    (directory / "qsub").write_text(script)
    (directory / "qsub").chmod(0o755)
    monkeypatch.setenv("PATH", f"{directory}:{os.environ['PATH']}")
