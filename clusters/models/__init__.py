from clusters.models.account import Account
from clusters.models.request import Request
from clusters.models.site import Cluster, Environment, Queue
from clusters.models.work import Lease, Usage, Worker

__all__ = ["Account", "Cluster", "Environment", "Lease", "Queue", "Request", "Usage", "Worker"]
