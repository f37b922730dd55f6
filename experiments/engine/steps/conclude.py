"""Enforce `max_node_hours`, and derive each experiment's state from its runs."""

from django.db.models import Exists, OuterRef, Q

from experiments.engine.lease import Cycle
from experiments.models import Experiment, Job, Run
from experiments.models.states import Reason, RunState
from experiments.services import transitions


def conclude(cycle: Cycle) -> None:
    runs = Run.objects.filter(experiment=OuterRef("pk"))
    only_waits = (
        Q(reason="")
        & Exists(runs)
        & ~Exists(runs.exclude(state=RunState.WAITING))
        & ~Exists(Job.objects.filter(experiment=OuterRef("pk")))
    )
    with cycle.write():
        for experiment in cycle.experiments().exclude(only_waits):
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
