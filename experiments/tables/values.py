"""A run's parameters and last metrics, as the database can compare them."""

from collections import defaultdict
from collections.abc import Collection
from typing import Any

from django.db.models import FloatField, Func, OuterRef, QuerySet, Subquery, TextField
from django.db.models.functions import Coalesce

from experiments.models import Experiment, Series

# Of a run's curves with one tag, the first in this order speaks for the run: a file before a log.
_PREFERENCE = ("kind", Coalesce("rank", 0), "origin")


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
    varied = spec.search.space if spec.search else spec.plan_parameters
    return list(dict.fromkeys([*varied, *spec.params]))


def curves() -> QuerySet[Series]:
    return Series.objects.filter(hidden=False, count__gt=0).order_by()


def tags(among: QuerySet[Series]) -> list[str]:
    return sorted(among.values_list("tag", flat=True).distinct())


def leading(tag: str, run: str, field: str) -> Subquery:
    """A field of the curve that speaks for the outer query's `run`."""
    found = curves().filter(run=OuterRef(run), tag=tag).order_by(*_PREFERENCE)
    return Subquery(found.values(field)[:1])


def last_values(
    run_ids: Collection[int], only: Collection[str] | None = None
) -> defaultdict[int, dict[str, float]]:
    """By run and tag."""
    found = curves().filter(run__in=run_ids).order_by(*_PREFERENCE)
    found = found if only is None else found.filter(tag__in=only)
    values: defaultdict[int, dict[str, float]] = defaultdict(dict)
    for run, tag, text in found.values_list("run", "tag", "last_text"):
        values[run].setdefault(tag, float(text))
    return values
