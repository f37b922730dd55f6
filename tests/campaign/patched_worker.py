"""The `qboard` command, for a worker that is audited and has no periodic control passes."""

import os
from datetime import timedelta

from celery import signals

from qboard.cli import main
from tests.campaign.guards import GUARDS


@signals.import_modules.connect
def alter(**kwargs):
    from clusters.models import work
    from experiments.engine import cycle, lease, tasks
    from experiments.engine.ingest import watchlist
    from experiments.engine.steps import cancel
    from tests.campaign import audit

    haste, without = int(os.environ["CAMPAIGN_HASTE"]), os.environ["CAMPAIGN_WITHOUT"]
    waits = {
        work: ["WORKER_SILENCE"],
        lease: ["DURATION"],
        tasks: ["HEARTBEAT_SECONDS", "RESEND_SECONDS"],
        cycle: ["IDLE_SECONDS"],
        cancel: ["RESEND_AFTER"],
    }
    for module, names in waits.items():
        for name in names:
            setattr(module, name, getattr(module, name) / haste)
    if haste > 1:  # nearly every cycle meets a fault, so the pause would only grow
        cycle.MAX_BACK_OFF_SECONDS = 2
    cycle.CONTROL_INTERVAL = 10**8
    watchlist.BACKGROUND_AFTER = timedelta(seconds=2)  # or no run would be old enough
    audit.install(setattr)
    if without:
        GUARDS[without](setattr)


main()
