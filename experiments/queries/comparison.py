"""How runs differ, across experiments."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from django.contrib.auth.models import User
from django.db.models import Q

from experiments.metrics import recorded_settings
from experiments.models import Experiment, Run
from experiments.queries import code_diffs, provenance, setup
from experiments.queries.parameter_columns import format_value
from experiments.queries.text_search import contains
from experiments.readers.provenance import package_key
from experiments.spec.spaces.definitions import identity

MAX_RUNS = 100
CANDIDATES = 12
NOT_RECORDED = "not recorded"


@dataclass(frozen=True)
class Difference:
    name: str
    values: list[str | None]  # for each run; None where it has no such setting


@dataclass(frozen=True)
class Comparison:
    runs: Sequence[Run]
    parameters: list[Difference]
    same_parameters: int
    setup: list[Difference]
    recorded_settings: list[Difference]
    same_recorded_settings: int
    environment: list[Difference]
    packages: list[Difference]
    same_packages: int
    without_packages: list[Run]  # no Python was seen in them

    @cached_property
    def code(self) -> list[code_diffs.CodeDiff]:
        return code_diffs.against_first(self.runs)


def visible(user: User, ids: Iterable[int]) -> list[Run]:
    """In the order asked for, once each, without those that the user cannot see."""
    wanted = list(dict.fromkeys(ids))
    runs = Run.objects.restrict(user).prefetch_related("experiment").in_bulk(wanted)
    return [runs[pk] for pk in wanted if pk in runs]


def compare(runs: Sequence[Run]) -> Comparison:
    params = [run.params for run in runs]
    parameters = _differences(params)
    experiments = Experiment.objects.select_related("account__cluster", "account__user", "upload")
    ids = {run.experiment_id for run in runs}
    setups = setup.describe(list(experiments.filter(pk__in=ids).order_by("pk")))
    by_run = recorded_settings.of_runs([run.pk for run in runs])
    recorded = _differences([by_run.get(run.pk, {}) for run in runs])
    recorded_names = {name for row in by_run.values() for name in row}
    found = provenance.of_runs(runs)
    packages, same_packages = _packages([found[run.pk] for run in runs])
    return Comparison(
        runs=runs,
        parameters=parameters,
        same_parameters=len({name for row in params for name in row}) - len(parameters),
        setup=_differences([setups[run.experiment_id] for run in runs]),
        recorded_settings=recorded,
        same_recorded_settings=len(recorded_names) - len(recorded),
        environment=_known_differences([found[run.pk].summary() for run in runs]),
        packages=packages,
        same_packages=same_packages,
        without_packages=[run for run in runs if not found[run.pk].pythons],
    )


def candidates(user: User, text: str, chosen: Sequence[Run]) -> list[Run]:
    """Runs to add: each word is in the label or the experiment's name, or is the run's id."""
    runs = Run.objects.restrict(user).exclude(pk__in=[run.pk for run in chosen])
    for word in text.replace("\0", " ").split()[:10]:
        match = contains(["label", "experiment__name"], word)
        runs = runs.filter(match | Q(pk=word) if is_id(word) else match)
    return list(runs.prefetch_related("experiment").order_by("-id")[:CANDIDATES])


def is_id(text: str) -> bool:
    return text.isascii() and text.isdecimal() and len(text) < 19


def _packages(found: Sequence[provenance.RecordedEnvironment]) -> tuple[list[Difference], int]:
    """Those that differ, and how many do not."""
    names = {package_key(name): name for it in found for name in it.packages}
    rows = [
        {names[package_key(name)]: version for name, version in it.packages.items()}
        if it.pythons
        else None
        for it in found
    ]
    changed = sorted(_known_differences(rows), key=lambda it: package_key(it.name))
    return changed, len(names) - len(changed) if len(rows) - rows.count(None) > 1 else 0


def _known_differences(rows: Sequence[Mapping[str, str] | None]) -> list[Difference]:
    """A run of which nothing is recorded differs from none."""
    known = [row for row in rows if row is not None]
    return [
        Difference(name, [NOT_RECORDED if row is None else row.get(name) for row in rows])
        for name in dict.fromkeys(name for row in known for name in row)
        if len({row.get(name) for row in known}) > 1
    ]


def _differences(rows: Sequence[Mapping[str, Any]]) -> list[Difference]:
    found = []
    for name in dict.fromkeys(name for row in rows for name in row):
        distinct = {identity(row[name]): row[name] for row in rows if name in row}
        if len(distinct) == 1 and all(name in row for row in rows):
            continue
        # The text "1" and the number 1 would look alike.
        alike = len({format_value(value) for value in distinct.values()}) < len(distinct)
        texts = [_text(row[name], quoted=alike) if name in row else None for row in rows]
        found.append(Difference(name, texts))
    return found


def _text(value: object, *, quoted: bool) -> str:
    return format_value([value])[1:-1] if quoted else format_value(value)
