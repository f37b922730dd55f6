"""Why a filter matches no run, and what to try."""

from django.db.models import Max, Min

from experiments.models import Experiment
from experiments.queries import filter_syntax, run_filters, values
from experiments.queries.filter_syntax import Term
from experiments.queries.run_filters import PARAMETER
from experiments.queries.runs import RunQuery

MAX_VALUES = 8


def explain(query: RunQuery, experiment: Experiment) -> str:
    """For a query that can be read, and that found nothing."""
    runs, expression = experiment.runs.order_by(), filter_syntax.read(query.q)
    if not (terms := list(filter_syntax.terms(expression))):
        return ""
    is_narrowed = query.state or query.reason or query.group
    if is_narrowed and (count := runs.filter(run_filters.parse(query.q, experiment)).count()):
        return f"The filter matches {count:,} other run{'s' * (count > 1)}. Choose All runs."
    for term in terms:
        if not runs.filter(run_filters.matching(term, experiment)).exists():
            return _about(term, experiment)
    return "Each part matches some runs, but no run matches them all. Put “or” between them."


def _about(term: Term, experiment: Experiment) -> str:
    name, names = term.name.removeprefix(PARAMETER), values.parameter_names(experiment)
    if not term.name:
        example = f"{names[0]}=VALUE" if names else "objective<0.5"
        return (
            f"{term} is in no run's label, state, parameters, message or notes. "
            f"A condition looks like {example}."
        )
    if name in names:
        return f"No run has {term}. {_values_of(name, experiment)}"
    if name in ("objective", experiment.objective_metric):
        ends = experiment.runs.aggregate(low=Min("score"), high=Max("score")).values()
        if None in ends:
            return "No run has an objective yet."
        low, high = sorted(it if experiment.objective_goal == "min" else -it for it in ends)
        return f"No run has {term}. Results go from {low:.6g} to {high:.6g}."
    return f"No run has {term}."


def _values_of(name: str, experiment: Experiment) -> str:
    runs = experiment.runs.annotate(text=values.ParameterText(name)).exclude(text=None)
    texts = list(runs.order_by("text").values_list("text", flat=True).distinct()[: MAX_VALUES + 1])
    if len(texts) > MAX_VALUES:
        number = values.ParameterNumber(name)
        low, high = experiment.runs.aggregate(low=Min(number), high=Max(number)).values()
        if low is not None:
            return f"Its values go from {low:.6g} to {high:.6g}."
        texts[-1] = "…"
    return f"Its values are: {', '.join(text[:40] for text in texts) or 'none yet'}."
