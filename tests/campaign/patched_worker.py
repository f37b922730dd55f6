"""The `qboard` command, for a worker whose waits are shortened or that lacks a guard."""

import os

from celery import signals

from qboard.cli import main
from tests.campaign.guards import GUARDS


@signals.import_modules.connect
def alter(**kwargs):
    from clusters.models import work
    from experiments.engine import cycle, lease, tasks
    from experiments.engine.steps import cancel

    haste, without = int(os.environ["CAMPAIGN_HASTE"]), os.environ["CAMPAIGN_WITHOUT"]
    waits = {
        work: ["WORKER_SILENCE"],
        lease: ["DURATION"],
        tasks: ["HEARTBEAT_SECONDS", "RESEND_SECONDS"],
        cycle: ["IDLE_SECONDS", "SWEEP_SECONDS"],
        cancel: ["RESEND_AFTER"],
    }
    for module, names in waits.items():
        for name in names:
            setattr(module, name, getattr(module, name) / haste)
    if haste > 1:  # nearly every cycle meets a fault, so the pause would only grow
        cycle.MAX_BACK_OFF_SECONDS = 2
    if without:
        GUARDS[without](setattr)


main()
