"""Make a new experiment file from an experiment: all of it, some runs, or repeats with seeds."""

import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from itertools import count, islice
from typing import Any

from django.contrib.auth.models import User
from django.db.models import Q

from experiments.models import Experiment, Project, Run
from experiments.objective import standings
from experiments.planning import planned_runs
from experiments.services import steps
from experiments.spec import PlannedRun, Spec, SpecError, groups
from experiments.spec.batch.script import ARRAY_INDEX
from experiments.spec.limits import MAX_NAME, MAX_RUNS
from experiments.spec.placeholders import placeholders
from experiments.spec.plans import default_label
from experiments.spec.seeds import MAX_SEEDS

_COPY_NUMBER = re.compile(r" \(([0-9]{1,3})\)$")
_RUN_FIELDS = ("experiment", "label", "params_json")

Row = dict[str, Any]


@dataclass(frozen=True)
class Clone:
    document: dict[str, Any]
    withheld_env: list[str]  # variables left out, as only the submitter may see their values


def clone(experiment: Experiment, user: User, runs: Collection[int] = (), seeds: int = 0) -> Clone:
    """The caller has made sure that `user` may see the experiment. Raises `SpecError`."""
    if not experiment.is_submitted:
        cause = f"Experiment {experiment.pk} was {experiment.origin}, not submitted"
        raise SpecError.at("clone", f"{cause}, so qboard has no command or code to copy.")
    spec = experiment.spec
    document = _document_without_defaults(spec)
    document |= {"name": _free_name(experiment.name, user), "cloned_from": experiment.pk}
    document["tags"] = list(experiment.tags.values_list("name", flat=True))
    editable = Project.objects.restrict(user, "edit").filter(private_to=None)
    document["project"] = experiment.project.name if experiment.project in editable else None
    withheld = []
    if not Experiment.objects.restrict(user, "operate").filter(pk=experiment.pk).exists():
        withheld = list(document.pop("env", {}))
    if runs or seeds:
        rows = [_plan_row(spec, run) for run in _chosen_runs(experiment, runs)]
        plan = _rows_with_seeds(spec, rows, seeds) if seeds else rows
        document |= {"search": None, "repeats": None, "plan": plan}
        pin_code(experiment, document)
    elif spec.script and spec.plan_parameters == [ARRAY_INDEX] and _is_whole_array(experiment):
        pass  # the script gives these runs again
    elif not spec.search and (spec.plan_parameters or experiment.runs.count() > 1):
        rows = [_plan_row(spec, run) for run in experiment.runs.only(*_RUN_FIELDS)]
        document["plan"] = _as_rows(_without_seeds(spec, rows)) if spec.repeats else rows
        if spec.repeats and document["plan"] == [{"id": default_label(1)}]:
            del document["plan"]
    steps.adapt_clone(experiment, document, runs, seeds)
    return Clone({key: it for key, it in document.items() if it not in (None, [])}, withheld)


def pin_code(experiment: Experiment, document: dict[str, Any]) -> None:
    """Name the very code that it ran, since its branch or its directory may have moved on."""
    code = experiment.spec.code
    if code and code.git and experiment.commit:
        document["code"]["ref"] = experiment.commit
    if code and code.path and experiment.directory:
        document["code"]["frozen_by"] = experiment.pk


def check_original(user: User, spec: Spec) -> Experiment | None:
    """The experiment whose frozen code `code.frozen_by` asks for. Raises `SpecError`."""
    if not (spec.code and (pk := spec.code.frozen_by)):
        return None
    original = Experiment.objects.restrict(user).filter(pk=pk).first()
    if original is None:
        cause = f"You can see no experiment {pk}."
    elif not (original.directory and (code := original.spec.code) and code.path == spec.code.path):
        cause = f"Experiment {pk} made no copy of {spec.code.path}."
    else:
        return original
    raise SpecError.at("code.frozen_by", f"{cause} Leave this out to copy the directory as it is.")


def _free_name(name: str, user: User) -> str:
    """`mnist (2)` for mnist, or the next number after its other clones."""
    stem = _COPY_NUMBER.sub("", name)[: MAX_NAME - 10]
    others = Experiment.objects.restrict(user).filter(name__startswith=f"{stem} (")
    numbered = (
        _COPY_NUMBER.fullmatch(it, len(stem)) for it in others.values_list("name", flat=True)
    )
    return f"{stem} ({max((int(it[1]) for it in numbered if it), default=1) + 1})"


def _document_without_defaults(spec: Spec) -> dict[str, Any]:
    document = spec.model_dump(mode="json", exclude_defaults=True, exclude_none=True)
    document.pop("plan_parameters", None)
    if spec.resources.nodes == 1 and not spec.script:
        document.get("resources", {}).pop("nodes", None)
    if spec.resources.memory and not spec.resources.memory % 1024:
        document["resources"]["memory"] = f"{spec.resources.memory // 1024}G"
    for section, key in (
        (document, "timeline"),
        (document, "continuation"),
        (document.get("search", {}), "early_stopping"),
    ):
        if section.get(key) == {}:
            section[key] = True
    if document.get("notify") == []:
        document["notify"] = False
    return {key: value for key, value in document.items() if value != {}}


def _is_whole_array(experiment: Experiment) -> bool:
    runs = [(run.label, run.params) for run in experiment.runs.only(*_RUN_FIELDS)]
    return runs == planned_runs(experiment.spec)


def _chosen_runs(experiment: Experiment, ids: Collection[int]) -> list[Run]:
    """The runs with these ids. With no ids: a search's best group, or every run of a plan."""
    runs = experiment.runs.only(*_RUN_FIELDS)
    if ids:
        found = list(runs.filter(pk__in=ids))
        if unknown := set(ids) - {run.pk for run in found}:
            raise SpecError.at("run", f"Run {min(unknown)} is not one of this experiment's.")
        return found
    if not experiment.spec.search:
        return list(runs)
    if best := standings.best_run(experiment):
        return list(runs.filter(Q(pk=best.pk) | Q(group_number=best.group_number or 0)))
    raise SpecError.at("seeds", "This search has no best run yet. Choose the runs to repeat.")


def _plan_row(spec: Spec, run: Run) -> Row:
    varied = spec.varied_parameters
    if any(name.lower() == "id" for name in varied):
        raise SpecError.at("run", "A plan cannot set the parameter id, which this search varies.")
    params = run.params
    # A parameter that the search left inactive was empty text in the command, as null is.
    named = placeholders(spec.as_command().command or "") if spec.search else ()
    return {"id": run.label} | {it: params.get(it) for it in varied if it in params or it in named}


def _rows_with_seeds(spec: Spec, rows: list[Row], seeds: int) -> list[Row]:
    settings = _without_seeds(spec, rows)
    if not 1 <= seeds <= MAX_SEEDS or len(settings) * seeds > MAX_RUNS:
        message = f"Ask for 1 to {MAX_SEEDS:,} seeds, and for {MAX_RUNS:,} runs at most."
        raise SpecError.at("seeds", message)
    used = {str(spec.seed_parameter(row).value(spec.params | row)) for row in rows}
    fresh = list(islice((seed for seed in count(1) if str(seed) not in used), seeds))
    return _as_rows(run for one in settings for run in groups.with_seeds(spec, one, fresh))


def _without_seeds(spec: Spec, rows: list[Row]) -> list[PlannedRun]:
    runs = (PlannedRun(row["id"], {k: it for k, it in row.items() if k != "id"}) for row in rows)
    return groups.distinct(spec, runs)


def _as_rows(runs: Iterable[PlannedRun]) -> list[Row]:
    return [{"id": run.label, **run.params} for run in runs]
