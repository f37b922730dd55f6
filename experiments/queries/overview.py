"""The home page's summary: what is running, what has failed, and each account's health."""

from collections import Counter
from dataclasses import dataclass
from datetime import datetime, timedelta

from django.contrib.auth.models import User
from django.db.models import Count, QuerySet, TextField
from django.db.models.functions import Cast
from django.utils import timezone

from clusters.models import Account
from clusters.sites.health import AccountProblem, account_problems
from experiments.models import Experiment, Run
from experiments.models.states import LIVE, UNFINISHED, ExperimentState, RunState

RECENT = timedelta(days=7)
MAX_FAILURES = 3


@dataclass(frozen=True)
class ClusterHealth:
    """The state of one of the user's cluster accounts."""

    account: Account
    troubles: list[AccountProblem]
    running: int  # of the account's runs
    queued: int

    @property
    def level(self) -> str:
        if self.troubles:
            return self.troubles[0].level
        return "untested" if self.account.status == Account.Status.UNTESTED else "ok"

    @property
    def status(self) -> str:
        if self.troubles:
            return self.troubles[0].word
        return self.account.get_status_display().lower()

    @property
    def checked_at(self) -> datetime | None:
        lease = getattr(self.account, "lease", None)
        return lease.answered_at if lease else None


@dataclass(frozen=True)
class Overview:
    experiments: dict[str, int]  # the unfinished ones that the user can see, by state
    runs: dict[str, int]  # their live runs, by state
    failed: (
        int  # the user's own that failed lately, and are neither archived nor replaced by a clone
    )
    failures: list[Experiment]  # the latest of those
    clusters: list[ClusterHealth]

    @property
    def account_problems(self) -> list[AccountProblem]:
        """The problems that the user can fix on an account's page."""
        return [it for health in self.clusters for it in health.troubles if it.account]

    @property
    def needs_me(self) -> int:
        return self.failed + len(self.account_problems)


def overview(user: User) -> Overview:
    visible = Experiment.objects.restrict(user).filter(archived_at=None).order_by()
    unfinished = visible.filter(state__in=UNFINISHED)
    states = dict(unfinished.values_list("state").annotate(Count("pk")))
    live = Run.objects.filter(experiment__in=unfinished, state__in=LIVE).order_by()
    runs, by_account = Counter[str](), Counter[tuple[int, str]]()
    for account, state, count in live.values_list("experiment__account", "state").annotate(
        count=Count("*")
    ):
        runs[state] += count
        by_account[account, state] = count
    recent = Experiment.objects.filter(account__user=user, finished_at__gte=timezone.now() - RECENT)
    failed = recent.filter(state=ExperimentState.FAILED, archived_at=None)
    if failed.exists():
        failed = failed.exclude(pk__in=_replaced(recent))
    return Overview(
        {state: states.get(state, 0) for state in UNFINISHED},
        {state: runs[state] for state in LIVE},
        failed.count(),
        list(failed.order_by("-finished_at").defer("document", "site", "prior")[:MAX_FAILURES]),
        [
            ClusterHealth(
                it,
                account_problems(it),
                by_account[it.pk, RunState.RUNNING],
                by_account[it.pk, RunState.QUEUED],
            )
            for it in user.accounts.select_related("cluster", "lease")
        ],
    )


def _replaced(experiments: QuerySet[Experiment]) -> set[int]:
    """The originals of the clones among these that have succeeded, and their originals in turn."""
    clones = experiments.alias(text=Cast("document", TextField()))
    clones = clones.filter(text__contains='"cloned_from"').order_by("-id")
    found = set()
    for pk, state, document in clones.values_list("pk", "state", "document"):
        if state == ExperimentState.SUCCEEDED or pk in found:
            found.add(document.get("cloned_from", 0))
    return found
