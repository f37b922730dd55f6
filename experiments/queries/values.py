"""SQL expressions for a run's parameters and last metric values, to filter and order by."""

from collections import defaultdict
from collections.abc import Collection
from typing import Any

from django.db.models import (
    Avg,
    Case,
    Count,
    Exists,
    F,
    FloatField,
    Func,
    Max,
    Min,
    OuterRef,
    Q,
    QuerySet,
    Subquery,
    TextField,
    When,
    lookups,
)
from django.db.models.functions import Greatest, Least

from experiments.metrics import writers
from experiments.models import Experiment, Series
from experiments.readers.kinds import PRECEDENCE

_KIND_ORDER = Case(*(When(kind=kind, then=place) for kind, place in PRECEDENCE.items()))
# Of a run's curves with one name: the latest attempt's, and then as in `writers.order`.
_PREFERENCE = ("-attempt", _KIND_ORDER, F("rank").asc(nulls_first=True), "origin")


class _Parameter(Func):
    """Django's key transforms misread names that are digits or hold quotes, and text like "1"."""

    sqlite: str
    postgresql: str

    def __init__(self, name: str) -> None:
        super().__init__("params_json")
        self.name = name

    def as_sql(self, compiler: Any, connection: Any, *args: Any, **extra: Any) -> Any:
        column, _ = compiler.compile(self.get_source_expressions()[0])
        template = getattr(self, connection.vendor)
        return template.format(column), [self.name] * template.count("%s")


class ParameterNumber(_Parameter):
    output_field = FloatField()
    sqlite = "(SELECT atom FROM json_each({0}) WHERE key = %s AND type IN ('integer', 'real'))"
    postgresql = (
        "(CASE WHEN json_typeof({0}::json -> %s::text) = 'number' "
        "THEN ({0}::json ->> %s::text)::numeric END)"
    )


class ParameterText(_Parameter):
    """Without spaces for a list or a mapping, which the two databases would space differently."""

    output_field = TextField()
    sqlite = (
        "(SELECT CASE WHEN type IN ('true', 'false', 'null') THEN type "
        "WHEN type IN ('array', 'object') THEN replace(value, ' ', '') "
        "ELSE CAST(atom AS text) END FROM json_each({0}) WHERE key = %s)"
    )
    postgresql = (
        "(CASE json_typeof({0}::json -> %s::text) WHEN 'null' THEN 'null' "
        "WHEN 'string' THEN {0}::json ->> %s::text "
        "ELSE replace({0}::json ->> %s::text, ' ', '') END)"
    )


def parameter_names(experiment: Experiment) -> list[str]:
    spec = experiment.spec
    return list(dict.fromkeys([*spec.varied_parameters, *spec.params]))


def curves() -> QuerySet[Series]:
    return Series.objects.filter(hidden=False, count__gt=0).order_by()


def names(among: QuerySet[Series]) -> list[str]:
    return sorted(among.values_list("name", flat=True).distinct())


def is_averaged(experiment: Experiment | None, name: str) -> bool:
    """Whether some run's value of this metric may be a mean over several writers."""
    if experiment is None:
        return True
    series = Series.objects.filter(experiment=experiment, name=name)
    others = series.filter(origin__gt=Subquery(series.order_by("origin").values("origin")[:1]))
    return others.exists() and experiment.spec.objective.across == "mean"


def leading(name: str, run: str, field: str) -> Subquery:
    """A field of the first curve of that name of the outer query's `run`."""
    found = curves().filter(run=OuterRef(run), name=name).order_by(*_PREFERENCE)
    return Subquery(found.values(field)[:1])


def last(experiment: Experiment | None, name: str) -> Subquery:
    """The outer run's value, as `last_values` gives it, or NULL if that is not finite."""
    return mean(name) if is_averaged(experiment, name) else leading(name, "pk", "last_value")


def mean(name: str) -> Subquery:
    """Of the last values of the outer run's writers."""
    others = curves().filter(run=OuterRef("run"), name=name)
    # `writers.distinct` in SQL: leave out earlier attempts, and copies of another curve.
    same_rank = others.alias(kind_order=_KIND_ORDER).filter(
        Q(kind_order__lt=OuterRef("own_kind_order"))
        | Q(kind=Series.Kind.PRINTED, origin__lt=OuterRef("origin")) & Q(kind=OuterRef("kind")),
        rank=OuterRef("rank"),
    )
    taken = (
        curves()
        .filter(run=OuterRef("pk"), name=name)
        .alias(lead_rank=leading(name, "run", "rank"), own_kind_order=_KIND_ORDER)
        .filter(attempt=leading(name, "run", "attempt"))
        .filter(
            Q(rank=None, lead_rank__isnull=True, kind=leading(name, "run", "kind"))
            | Q(
                ~Exists(same_rank.filter(attempt=OuterRef("attempt"))),
                rank__isnull=False,
                lead_rank__isnull=False,
            )
        )
    )
    # Rounding in a sum must not take ranks that agree on 0.1 past a bound of 0.1.
    average = Least(Greatest(Avg("last_value"), Min("last_value")), Max("last_value"))
    all_finite: lookups.Exact[Any] = lookups.Exact(Count("last_value"), Count("pk"))
    return Subquery(
        taken.values("run").annotate(it=Case(When(all_finite, then=average))).values("it")
    )


def last_values(
    experiment: Experiment, run_ids: Collection[int], only: Collection[str] | None = None
) -> defaultdict[int, dict[str, float]]:
    """By run and name. Ranks, nodes and other writers count as they do for the objective."""
    found = curves().filter(run__in=run_ids).order_by(*_PREFERENCE)
    found = found if only is None else found.filter(name__in=only)
    alike = defaultdict(list)
    fields = "run", "name", "kind", "origin", "rank", "attempt", "last_text"
    for one in found.values_list(*fields, named=True):
        alike[one.run, one.name].append(one)
    values: defaultdict[int, dict[str, float]] = defaultdict(dict)
    is_first = experiment.spec.objective.across == "first"
    for (run, name), many in alike.items():
        if is_first or len(many) == 1:
            values[run][name] = float(many[0].last_text)
        else:
            values[run][name] = writers.mean([float(it.last_text) for it in writers.distinct(many)])
    return values
