from clusters.models.account import Account
from clusters.models.environment import BaseEnvironment, Environment, PersonalEnvironment
from clusters.models.request import Request
from clusters.models.site import Cluster, Queue
from clusters.models.work import Lease, Usage, Worker

__all__ = [
    "Account",
    "BaseEnvironment",
    "Cluster",
    "Environment",
    "Lease",
    "PersonalEnvironment",
    "Queue",
    "Request",
    "Usage",
    "Worker",
]
