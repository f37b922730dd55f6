"""A superuser's steps in setting a cluster up. Callers check who is asking."""

from collections.abc import Collection

from django.contrib.admin.models import CHANGE, LogEntry
from django.contrib.auth.models import User
from django.core.exceptions import ValidationError
from django.db.models import Model

from clusters.connections import accounts
from clusters.models import Account, Cluster, Request
from clusters.sites import changes
from clusters.transports.keys import fingerprint
from clusters.worker import discovery, requests


def ask_for_keys(user: User, cluster: Cluster, *, jump: bool) -> Request:
    question = discovery.host_key_arguments(cluster, jump=jump)
    if not question["host"] or cluster.acts_as_portal:
        raise ValidationError("This cluster has no such host whose keys could be pinned.")
    if not question.get("via"):
        return requests.create_for_cluster(user, cluster, discovery.HOST_KEYS, question)
    if not cluster.jump_host_keys:
        raise ValidationError("Confirm the jump host's keys first: the way leads through it.")
    account = _account(user, cluster, "Going through the jump host")
    return requests.create(account, discovery.HOST_KEYS, question)


def pin(task: Request, fingerprints: Collection[str]) -> tuple[str, int]:
    """Returns a message for the admin, and the number of accounts that it suspends."""
    cluster, field = task.cluster, task.arguments["field"]
    keys = [key for key in task.result["keys"] if fingerprint(key) in fingerprints]
    if not discovery.is_current(task):
        raise ValidationError("The cluster's address has changed since. Fetch the keys again.")
    if not keys:
        raise ValidationError("Tick at least one fingerprint. If none is the site's, pin nothing.")
    setattr(cluster, field, "\n".join(keys))
    suspended = changes.save(cluster, [field])
    done = f"Pinned {', '.join(map(fingerprint, keys))} for {task.arguments['host']}."
    log_admin_action(task.user, cluster, done)
    return done, suspended


def ask_for_queues(user: User, cluster: Cluster) -> Request:
    return requests.create(_account(user, cluster, "Asking the scheduler"), discovery.QUEUES)


def adopt(task: Request, names: Collection[str]) -> str:
    """Returns a message for the admin."""
    found = [queue for queue in task.result["queues"] if queue["name"] in names]
    discovery.adopt_queues(task.cluster, found)
    done = f"Saved {len(found)} queue(s) from the scheduler."
    log_admin_action(task.user, task.cluster, done)
    return done


def resume_accounts(user: User, cluster: Cluster) -> int:
    if cluster.lacks_host or cluster.lacks_host_keys:
        raise ValidationError(cluster.unfilled)
    count = accounts.resume(cluster)
    log_admin_action(user, cluster, f"Resumed {count} account(s).")
    return count


def log_admin_action(user: User, row: Model, what: str, kind: int = CHANGE) -> None:
    """Add to the history that the admin's pages show."""
    LogEntry.objects.log_actions(user.pk, [row], kind, what)


def _account(user: User, cluster: Cluster, what: str) -> Account:
    account = cluster.accounts.filter(user=user).first()
    if account is None:
        raise ValidationError(f"{what} takes a login. Connect your own account first.")
    return account
