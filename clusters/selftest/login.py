"""The first three steps. They share one login, since sites count tries."""

from clusters.connections import pool
from clusters.errors import ClusterError, HostKeyRejected, LoginRefused, SignInNeeded
from clusters.models import Account, Cluster
from clusters.selftest.steps import Step, StepResult, StepStatus
from clusters.transports.ssh import Ask

_FOR_ADMIN = "Only an administrator of this portal can fix this. Send them this message."
_UNREACHABLE = (
    "If you can reach it from your own machine, ask the portal's administrator to check the host, "
    "the port and the firewall. Otherwise the site may be down."
)
_REFUSED = (
    "Check the login name, and install the public key or answer the questions anew. Then run the "
    "test again. The portal does not retry by itself, so that the site does not lock you out."
)
_BY_HAND = "Once `ssh {host}` works in a terminal, run `qboard connect {host}` again."
_HOST_KEYS = {
    Cluster.Transport.SSH: "The server holds a key that the administrator confirmed.",
    Cluster.Transport.OPENSSH: "ssh found the server's key in its known hosts.",
    Cluster.Transport.LOCAL: "None is needed.",
}


def check(account: Account, ask: Ask) -> dict[Step, StepResult]:
    cluster = account.cluster
    if account.forbidden:
        return {Step.LOGIN: StepResult(StepStatus.FAILED, account.forbidden, _FOR_ADMIN)}
    if cluster.maintenance:
        wait = "Run the test again when that is over."
        return {Step.REACH: StepResult(StepStatus.FAILED, f"{cluster} is in maintenance.", wait)}
    if cluster.lacks_host or cluster.lacks_host_keys:
        step = Step.REACH if cluster.lacks_host else Step.HOST_KEY
        return {step: StepResult(StepStatus.FAILED, cluster.unfilled, _FOR_ADMIN)}
    if account.status == Account.Status.SUSPENDED:
        return {Step.HOST_KEY: StepResult(StepStatus.FAILED, account.problem, _FOR_ADMIN)}
    return _try(account, ask)


def _try(account: Account, ask: Ask) -> dict[Step, StepResult]:
    cluster = account.cluster
    is_local = cluster.transport == Cluster.Transport.LOCAL
    where = "It is this machine." if is_local else f"{cluster.jump_host or cluster.host} answers."
    reached = {Step.REACH: StepResult(StepStatus.PASSED, where)}
    trusted = reached | {
        Step.HOST_KEY: StepResult(
            StepStatus.PASSED, _HOST_KEYS[Cluster.Transport(cluster.transport)]
        )
    }
    by_hand = _BY_HAND.format(host=cluster.host) if cluster.own_ssh else ""
    try:
        pool.connect(account, ask)
    except HostKeyRejected as error:
        remedy = by_hand or _FOR_ADMIN
        return reached | {Step.HOST_KEY: StepResult(StepStatus.FAILED, str(error), remedy)}
    except LoginRefused as error:
        return trusted | {
            Step.LOGIN: StepResult(StepStatus.FAILED, str(error), by_hand or _REFUSED)
        }
    except SignInNeeded as error:
        remedy = "Run the test again, and answer the questions as they appear."
        return trusted | {Step.LOGIN: StepResult(StepStatus.FAILED, str(error), remedy)}
    except ClusterError as error:
        return {Step.REACH: StepResult(StepStatus.FAILED, str(error), by_hand or _UNREACHABLE)}
    who = "the portal's own Unix user" if is_local else account.username
    return trusted | {Step.LOGIN: StepResult(StepStatus.PASSED, f"Logged in as {who}.")}
