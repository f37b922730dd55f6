"""Find work that the engine has missed, while it is still missed.

The campaign turns periodic control passes off, but a user's next action also brings one, which
would make up for a missed one. So each quiet cycle tries the control steps, and rolls them back.
"""

import logging
import re

from django.db import connection, transaction

from experiments.engine import cycle as engine
from experiments.engine.steps import dispatch

AUDITED = "A quiet cycle was audited."
_WRITE = re.compile(r'(INSERT INTO|UPDATE|DELETE FROM) "experiments_')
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
    def note_changes(execute, sql, params, many, context):
        """Apart from the engine's own way to note changes, which is under test."""
        result = execute(sql, params, many, context)
        if _WRITE.match(sql) and context["cursor"].rowcount:
            changes.append(sql[:200])
        return result

    before, changes = vars(cycle).copy(), []
    try:
        with cycle.write(), connection.execute_wrapper(note_changes):  # users' actions wait
            if cycle.lease.get().needs_control:
                return
            for step in _STEPS:
                step(cycle)
                if changes:
                    raise MissedWork(f"{step.__name__} had work to do: {changes[0]}")
            transaction.set_rollback(True)
        log.warning(AUDITED)
    finally:
        vars(cycle).update(before)
