"""A cluster's `slots` are shared, so one account's change may let another's runs start."""

from clusters.connections.workers import wake
from experiments.engine.lease import Cycle
from experiments.models import Experiment
from experiments.models.states import UNFINISHED, RunState


def wake_waiting_accounts(cycle: Cycle) -> None:
    """Call it outside a transaction, or two accounts could wait for each other's lease."""
    waiting = Experiment.objects.filter(
        account__cluster=cycle.cluster, state__in=UNFINISHED, runs__state=RunState.WAITING
    ).exclude(account=cycle.account)
    for account_id in waiting.order_by().values_list("account", flat=True).distinct():
        wake(account_id)
