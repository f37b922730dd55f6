"""A superuser's steps in setting a cluster up. Callers check who is asking."""

import re
from collections.abc import Collection

from django.contrib.admin.models import CHANGE, LogEntry
from django.contrib.auth.models import User
from django.core.exceptions import ValidationError
from django.db.models import Model

from clusters.connections import accounts
from clusters.models import Account, Cluster, Request
from clusters.models.site import lines
from clusters.sites import changes
from clusters.text import counted
from clusters.transports.keys import fingerprint
from clusters.worker import discovery, requests

_FINGERPRINT = re.compile(r"SHA256:[\w+/]+")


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
    was_rejected = str(task.arguments["host"]) in _rejection(cluster)
    suspended = changes.save(cluster, [field])
    if was_rejected and not suspended:  # the host shows its old key again
        accounts.suspend(cluster, f"The host keys of {cluster} are confirmed. Resume its accounts.")
    done = f"Pinned {', '.join(map(fingerprint, keys))} for {task.arguments['host']}."
    log_admin_action(task.user, cluster, done)
    return done, suspended


def ask_for_queues(user: User, cluster: Cluster) -> Request:
    return requests.create(_account(user, cluster, "Asking the scheduler"), discovery.QUEUES)


def adopt(task: Request, names: Collection[str]) -> str:
    """Returns a message for the admin."""
    found = [queue for queue in task.result["queues"] if queue["name"] in names]
    discovery.adopt_queues(task.cluster, found)
    done = f"Saved {counted(len(found), 'queue')} from the scheduler."
    log_admin_action(task.user, task.cluster, done)
    return done


def reason_not_to_resume(cluster: Cluster) -> str:
    """Why its accounts would be suspended again at their next login, if that is known."""
    if cluster.lacks_host or cluster.lacks_host_keys:
        return cluster.unfilled
    if not cluster.acts_as_portal and (_rejection(cluster) or _shows_other_keys(cluster)):
        return (
            "The accounts cannot be resumed yet, as the key that the host shows is not pinned. "
            "Fetch its keys, check the fingerprint with the site, and pin it."
        )
    return ""


def resume_accounts(user: User, cluster: Cluster) -> int:
    if why := reason_not_to_resume(cluster):
        raise ValidationError(why)
    count = accounts.resume(cluster)
    log_admin_action(user, cluster, f"Resumed {counted(count, 'account')}.")
    return count


def log_admin_action(user: User, row: Model, what: str, kind: int = CHANGE) -> None:
    """Add to the history that the admin's pages show."""
    LogEntry.objects.log_actions(user.pk, [row], kind, what)


def _rejection(cluster: Cluster) -> str:
    """The message that suspended its accounts, if that names a key which is still not pinned."""
    pinned = {fingerprint(it) for it in lines(f"{cluster.host_keys}\n{cluster.jump_host_keys}")}
    suspended = cluster.accounts.filter(status=Account.Status.SUSPENDED)
    problems = suspended.values_list("problem", flat=True)
    return next((it for it in problems if set(_FINGERPRINT.findall(it)) - pinned), "")


def _shows_other_keys(cluster: Cluster) -> bool:
    """Whether the keys that were last fetched from its present address include no pinned one."""
    fetches = cluster.requests.filter(kind=discovery.HOST_KEYS, state=Request.State.DONE)
    latest = {
        it.arguments["field"]: it.result["keys"] for it in fetches if discovery.is_current(it)
    }
    return any(set(keys).isdisjoint(lines(getattr(cluster, it))) for it, keys in latest.items())


def _account(user: User, cluster: Cluster, what: str) -> Account:
    account = cluster.accounts.filter(user=user).first()
    if account is None:
        raise ValidationError(f"{what} takes a login. Connect your own account first.")
    return account
