"""The filter and ordering of runs in a query string, and the bulk actions on runs."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass

from django.contrib.auth.models import User
from django.db.models import QuerySet
from django.http import QueryDict

from experiments.models import Experiment, Run
from experiments.models.project import Action
from experiments.models.states import RunState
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

    @classmethod
    def read(cls, query_dict: QueryDict) -> "RunQuery":
        def text(name: str) -> str:
            return query_dict.get(name, "").replace("\0", "").strip()

        states = [state for state in query_dict.getlist("state") if state]
        return cls(states, text("reason"), text("q"), text("ordering") or cls.ordering)

    @property
    def is_filtered(self) -> bool:
        return bool(self.state or self.reason or self.q)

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
        return runs.filter(*run_filters.parse(self.q, experiment))

    def rank(self, experiment: Experiment) -> ranking.Ranking:
        """Raises `FilterError`."""
        runs = self.narrow(experiment.runs.all(), experiment)
        return ranking.rank(runs, self.ordering, experiment)
