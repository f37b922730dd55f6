from clusters.models.account import Account
from clusters.models.site import Cluster, Environment, Queue
from clusters.models.work import Lease, Usage, Worker

__all__ = ["Account", "Cluster", "Environment", "Lease", "Queue", "Usage", "Worker"]
