"""Find work that the engine has missed, while it is still missed.

The campaign turns the sweep off, but a user's next action also brings a control pass, which would
make up for a missed one. So each quiet cycle tries the control steps, and rolls them back.
"""

import logging

from django.db import transaction

from experiments.engine import cycle as engine
from experiments.engine.steps import dispatch

AUDITED = "A quiet cycle was audited."
_STEPS = (*engine.FIRST_STEPS, dispatch.dispatch, *engine.PORTAL_STEPS)

log = logging.getLogger(__name__)


class MissedWork(Exception):
    pass


def install(setter):
    real = engine._run_cycle

    def run_cycle(cycle):
        real(cycle)
        if not cycle.is_control and cycle.memory.control_at:
            try:
                _audit(cycle)
            except MissedWork:
                log.exception("A control pass is missing for %s.", cycle.account)

    setter(engine, "_run_cycle", run_cycle)


def _audit(cycle):
    before = vars(cycle).copy()
    try:
        with cycle.write():  # which locks users' actions out
            if cycle.lease.get().needs_control:
                return
            for step in _STEPS:
                step(cycle)
                if cycle.has_changed:
                    raise MissedWork(f"{step.__name__} had work to do.")
            transaction.set_rollback(True)
        log.warning(AUDITED)
    finally:
        vars(cycle).update(before)
