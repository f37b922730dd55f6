"""Ask for a job that was sent by hand to be followed. `engine.attached.requests` does the rest."""

from django.contrib.auth.models import User

from clusters import schedulers
from clusters.models import Account, Request
from clusters.schedulers import listings
from clusters.worker import requests
from experiments.services import submission
from experiments.spec import SpecError, parse

ATTACH = "attach"
OFFER = "attachable_jobs"
MAX_PATH = 4000


def attach(
    user: User, cluster: str, job: str, *, name: str = "", project: str = "", directory: str = ""
) -> Request:
    """Its result has the id of the `experiment`. Raises `SpecError`."""
    account, job = _account(user, cluster), job.strip()
    try:
        listings.split_id(job)
    except ValueError as error:
        raise SpecError.at("job", str(error)) from None
    if len(directory) > MAX_PATH or not directory.isprintable():
        raise SpecError.at("directory", "Give a path on the cluster, on one line.")
    parse({"name": name or job, "cluster": cluster, "command": "true"})
    if project:
        submission.find_project(user, project)
    arguments = {"job": job, "name": name, "project": project, "directory": directory}
    return requests.create(account, ATTACH, arguments)


def offer(user: User, cluster: str) -> Request:
    """Its result has the `jobs` that the user sent by hand. Raises `SpecError`."""
    return requests.create(_account(user, cluster), OFFER)


def is_supported(account: Account) -> bool:
    return account.cluster.scheduler in listings.BY_SCHEDULER


def _account(user: User, cluster: str) -> Account:
    account = submission.find_account(user, cluster)
    if not is_supported(account):
        *others, last = (schedulers.get(name).title for name in listings.BY_SCHEDULER)
        message = f"Jobs can be attached only on {', '.join(others)} and {last}."
        raise SpecError.at("cluster", f"{message} {account.cluster} has none of them.")
    return account
