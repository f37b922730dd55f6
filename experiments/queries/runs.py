"""The filter and ordering of runs in a query string, and the bulk actions on runs."""

import re
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass

from django.contrib.auth.models import User
from django.db.models import QuerySet
from django.http import QueryDict

from experiments.models import Experiment, Run
from experiments.models.project import Action
from experiments.models.states import RunState
from experiments.objective.standings import GROUP
from experiments.queries import ranking, run_filters
from experiments.services import actions

MAX_LENGTH = 500

ACTIONS: dict[str, tuple[Action, Callable[[Experiment, User, Collection[int]], None]]] = {
    "cancel": ("edit", actions.cancel_runs),
    "pause": ("edit", actions.pause_runs),
    "resume": ("operate", actions.resume_runs),
    "rerun": ("operate", actions.rerun_failed),
}


@dataclass(frozen=True)
class RunQuery:
    state: Sequence[str] = ()
    reason: str = ""
    q: str = ""
    ordering: str = "objective"
    group: int | None = None  # its number

    @classmethod
    def read(cls, query_dict: QueryDict) -> "RunQuery":
        def text(name: str) -> str:
            return query_dict.get(name, "").replace("\0", "").strip()

        states = [state for state in query_dict.getlist("state") if state]
        group = int(text("group")) if re.fullmatch(r"[0-9]{1,9}", text("group")) else None
        return cls(states, text("reason"), text("q"), text("ordering") or cls.ordering, group)

    @property
    def is_filtered(self) -> bool:
        return bool(self.state or self.reason or self.q or self.group)

    def narrow(self, runs: QuerySet[Run], experiment: Experiment | None) -> QuerySet[Run]:
        """Raises `FilterError`."""
        for state in self.state:
            if state not in RunState.values:
                message = f"There is no state {state}. Choose from {', '.join(RunState.values)}."
                raise run_filters.FilterError(message, "state")
        if len(self.q) > MAX_LENGTH:
            raise run_filters.FilterError(f"A filter takes at most {MAX_LENGTH} characters.")
        if self.state:
            runs = runs.filter(state__in=self.state)
        if self.reason:
            runs = runs.filter(reason=self.reason)
        if self.group:
            runs = runs.alias(group=GROUP).filter(group=self.group)
        return runs.filter(run_filters.parse(self.q, experiment))

    def rank(self, experiment: Experiment) -> ranking.Ranking:
        """As in tables, where the objective orders groups. Raises `FilterError`."""
        runs = self.narrow(experiment.runs.all(), experiment)
        ordering = re.sub(r"\A(-?)objective\Z", r"\1best", self.ordering)
        return ranking.rank(runs, ordering, experiment)
