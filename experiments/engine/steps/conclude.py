"""Enforce `max_node_hours`, and derive each experiment's state from its runs."""

from experiments.engine.lease import Cycle
from experiments.models import Experiment
from experiments.models.states import Reason
from experiments.services import transitions


def conclude(cycle: Cycle) -> None:
    with cycle.write():
        for experiment in cycle.experiments():
            with cycle.isolate_errors(experiment):
                _conclude(cycle, experiment)


def _conclude(cycle: Cycle, experiment: Experiment) -> None:
    if experiment.reason:  # halt it again, as a job may have returned runs since the last time
        if transitions.unplaced(experiment).exists():
            transitions.halt(experiment, experiment.reason, experiment.message)
    elif transitions.is_over_budget(experiment):
        message = f"Its {experiment.spec.max_node_hours:g} node-hours are spent."
        transitions.stop_all(experiment, Reason.BUDGET, message)
        cycle.schedule_next()
    transitions.update_state(experiment)
