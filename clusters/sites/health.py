"""The problems that stop the portal from using an account."""

from dataclasses import dataclass

from clusters.models import Account


@dataclass(frozen=True)
class AccountProblem:
    level: str
    word: str  # for a badge
    title: str
    detail: str
    account: Account | None = None  # when the account's page can fix it


def account_problems(account: Account) -> list[AccountProblem]:
    """The most serious first."""
    cluster, found = account.cluster, []
    if account.forbidden:
        found.append(
            AccountProblem("error", "forbidden", f"{account} cannot be used", account.forbidden)
        )
    if account.is_blocked or account.problem:
        level = "warning" if account.status == Account.Status.NEEDS_SIGN_IN else "error"
        is_faulty = account.is_blocked or account.status == Account.Status.UNREACHABLE
        status = account.get_status_display().lower() if is_faulty else "something went wrong"
        found.append(
            AccountProblem(
                level,
                status if is_faulty else "trouble",
                f"{account}: {status}",
                account.problem,
                account,
            )
        )
    elif account.test_failure:
        title = f"{account}: its self-test failed"
        found.append(AccountProblem("warning", "test failed", title, account.test_failure, account))
    if cluster.maintenance:
        detail = "The portal does not connect meanwhile, and catches up afterwards."
        found.append(
            AccountProblem("warning", "maintenance", f"{cluster} is in maintenance", detail)
        )
    elif cluster.paused:
        detail = "Jobs already sent go on, and new ones wait until an administrator resumes it."
        found.append(AccountProblem("warning", "paused", f"{cluster} is paused", detail))
    lease = getattr(account, "lease", None)
    if lease and lease.poll_problem not in ("", account.problem):
        title = f"The last check on {cluster} failed, so states may be out of date"
        found.append(AccountProblem("warning", "check failed", title, lease.poll_problem))
    return found
