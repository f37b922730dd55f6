"""A cluster's `slots` are shared, so one account's change may let another's runs start."""

from django.db.models import Q, QuerySet

from clusters.connections.workers import wake
from clusters.models import Cluster
from experiments.engine.lease import Cycle
from experiments.models import Attempt, Experiment, Job
from experiments.models.states import UNFINISHED, JobPhase, RunState


def holders(cluster: Cluster) -> QuerySet[Job]:
    """The jobs whose CPUs count against its slots."""
    jobs = Job.objects.filter(experiment__account__cluster=cluster, ended_at=None)
    # A deactivated user's job that the portal could not end would hold its slots for ever.
    has_open_attempt = Q(pk__in=Attempt.objects.filter(is_open=True).values("job"))
    jobs = jobs.filter(has_open_attempt | Q(experiment__account__user__is_active=True))
    return jobs.exclude(phase=JobPhase.CLOSED)


def wake_waiting_accounts(cycle: Cycle) -> None:
    """Call it outside a transaction, or two accounts could wait for each other's lease.

    Only a change of the holders counts, or accounts that are stuck would keep waking each other.
    """
    own = holders(cycle.cluster).filter(experiment__account=cycle.account)
    if (ids := set(own.values_list("pk", flat=True))) == cycle.memory.slot_holders:
        return
    cycle.memory.slot_holders = ids
    waiting = Experiment.objects.filter(
        account__cluster=cycle.cluster, state__in=UNFINISHED, runs__state=RunState.WAITING
    ).exclude(account=cycle.account)
    for account_id in waiting.order_by().values_list("account", flat=True).distinct():
        wake(account_id)
