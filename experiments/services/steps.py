"""Experiments that follow another: finding the parent, and giving each run its input run.

A step and its parent have the same account, so one lock covers both.
"""

import json
from collections.abc import Collection, Mapping
from typing import Any

from django.contrib.auth.models import User
from django.db.models import Max, Q, QuerySet

from clusters.models import Account
from experiments.models import Experiment, Run
from experiments.models.states import FINAL, LIVE, UNFINISHED, ExperimentState, RunState
from experiments.planning import planned_runs
from experiments.services import grouping
from experiments.spec import Spec, SpecError, chains
from experiments.spec.after import BEST, EACH, After
from experiments.spec.limits import MAX_NAME, MAX_RUNS

# A run that a search stopped early has files and an objective, and may be the best.
USABLE = Q(state=RunState.SUCCEEDED) | Q(state=RunState.STOPPED, score__isnull=False)

_FIELD = "after.experiment"


def find_parent(user: User, after: After, account: Account) -> Experiment:
    """Raises `SpecError` unless a step of this account can follow it."""
    pk = after.experiment
    parent = Experiment.objects.restrict(user).filter(pk=pk).first()
    if parent is None:
        raise SpecError.at(_FIELD, f"You can see no experiment {pk}.")
    if cause := _obstacle(parent, account):
        raise SpecError.at(_FIELD, f"Experiment {pk} {cause}")
    chosen = after.runs if isinstance(after.runs, list) else []
    for runs, cause in (
        (parent.runs.all(), f"is not one of experiment {pk}'s"),
        (with_final_params(parent), "has no input run yet itself"),
    ):
        if chosen and (missing := set(chosen) - set(runs.values_list("pk", flat=True))):
            raise SpecError.at("after.runs", f"Run {min(missing)} {cause}.")
    return parent


def _obstacle(parent: Experiment, account: Account) -> str:
    theirs = parent.account
    if theirs.cluster.is_uploads:
        return "was uploaded, so its files are on no cluster."
    if theirs.cluster_id != account.cluster_id:
        return f"has its files on {theirs.cluster}, and a step must run on the same cluster."
    if theirs != account:
        return (
            f"has its files under {theirs.user}'s login on {theirs.cluster}, so only they can "
            "follow it with a step. Clone it to run it yourself."
        )
    if parent.is_being_deleted:
        return "is being deleted."
    if not parent.is_submitted and parent.jobs.filter(work_directory="").exists():
        return f"was {parent.origin}, and qboard does not know its working directory."
    return ""


def with_parent(document: Mapping[str, Any], spec: Spec, parent: Experiment) -> dict[str, Any]:
    """A step's validated document, with the names of the parameters that its runs inherit."""
    after = spec.to_document()["after"] | {"parameters": chains.parameter_names(parent.spec) or []}
    return chains.following(document, after, parent.spec)


def stand_ins(spec: Spec) -> dict[str, Any]:
    """For a preview, the parameters whose values are not known yet."""
    return {name: f"INPUT_{name}" for name in spec.inherited_parameters}


def count_runs(spec: Spec, own: int, before: int | None) -> int:
    """How many runs it will have, if its plan or search gives `own`. Raises `SpecError`.

    `before` is that number for its parent, if that is a step of the same file.
    """
    if spec.after is None or spec.after.runs == BEST:
        return own
    if spec.after.runs == EACH and before is None:
        before = _planned(Experiment.objects.get(pk=spec.after.experiment))
    count = own * ((before or 1) if spec.after.runs == EACH else len(spec.after.runs))
    if count > MAX_RUNS:
        raise SpecError.at("after.runs", f"gives {count:,} runs; the limit is {MAX_RUNS:,}")
    return count


def link(step: Experiment, user: User, before: Experiment | None) -> None:
    """Give an unsaved experiment its parent: `before`, or else the one that `after` names."""
    if (after := step.spec.after) is None:
        return
    step.parent = before or find_parent(user, after, step.account)
    step.awaits_parent = not isinstance(after.runs, list)  # chosen runs are awaited one by one
    step.document["after"]["experiment"] = step.parent.pk
    del step.spec


def has_own_runs(spec: Spec) -> bool:
    """If not, its runs are made from its parent's by `add_runs`, and its plan is kept for that."""
    return spec.after is None or spec.after.runs == BEST


def add_runs(step: Experiment) -> None:
    """Make a run of each row of its plan for each of the parent's runs that has none yet."""
    parent, after = step.parent, step.spec.after
    if parent is None or after is None or after.runs == BEST:
        return
    taken = step.runs.exclude(input_run=None).values("input_run")
    inputs = with_final_params(parent).exclude(pk__in=taken).only("label", "params_json")
    chosen = set() if after.runs == EACH else set(after.runs)
    if not (new := [it for it in inputs if it.pk in chosen or not chosen]):
        return
    rows, runs = planned_runs(step.spec), []
    # After a restore, runs that were found on the cluster have their label but no input run.
    found = dict(step.runs.filter(input_run=None).values_list("label", "pk"))
    for source in new:
        for row in rows:
            label = source.label
            if step.spec.plan or len(rows) > 1:
                label = row.label if len(chosen) == 1 else f"{label[: MAX_NAME // 2]}-{row.label}"
            if label in found:
                Run.objects.filter(pk=found[label]).update(input_run=source)
                continue
            params = json.dumps(source.params | row.params)
            runs.append(
                Run(experiment=step, label=label[:MAX_NAME], params_json=params, input_run=source)
            )
    last = step.runs.aggregate(last=Max("number"))["last"] or 0
    for number, run in enumerate(runs, last + 1):
        run.number = number
    Run.objects.bulk_create(runs, batch_size=1000)
    grouping.regroup(step)


def expects_runs(step: Experiment, counts: Mapping[str, int]) -> bool:
    """Whether its parent may yet give it runs. `counts` are those that it has, by state."""
    if step.parent is None or has_own_runs(step.spec):
        return False
    return not counts or (step.awaits_parent and sum(counts.values()) < _planned(step.parent))


def _planned(parent: Experiment) -> int:
    return max(0 if parent.finished else parent.budget, parent.runs.count())


def with_final_params(parent: Experiment) -> QuerySet[Run]:
    """Its runs, but for those that have still to inherit parameters themselves."""
    return parent.runs.exclude(input_run=None) if parent.parent_id else parent.runs.all()


def give_input(step: Experiment, source: Run) -> None:
    """Make `source` the input of the runs that have none. Their own parameters win."""
    runs = list(step.runs.filter(input_run=None).only("experiment", "params_json"))
    for run in runs:
        run.input_run, run.params_json = source, json.dumps(source.params | run.params)
    Run.objects.bulk_update(runs, ["input_run", "params_json"], batch_size=200)
    if runs:
        grouping.regroup(step)


def unusable_inputs(step: Experiment) -> QuerySet[Run]:
    """The parent's runs that have ended without leaving anything to go on from."""
    return Run.objects.filter(experiment=step.parent_id, state__in=FINAL).exclude(USABLE)


def rerun_refusal(step: Experiment, runs: QuerySet[Run] | None = None) -> str:
    """Why these runs, or new ones, would only be cancelled again, or empty text."""
    if step.spec.after is None:
        return ""
    if (parent := step.parent) is None:
        return f"Experiment {step.spec.after.experiment}, which it follows, has been deleted."
    if parent.is_being_deleted:
        return f"Experiment {parent.pk}, which it follows, is being deleted."
    if step.awaits_parent and parent.finished and parent.state != ExperimentState.SUCCEEDED:
        return f"Experiment {parent.pk}, which it follows, has not succeeded. Rerun that first."
    if runs is None or not runs.exists():
        return ""
    if not runs.exclude(input_run__in=unusable_inputs(step)).exists():
        return f"Their input runs in experiment {parent.pk} have not succeeded. Rerun those first."
    return ""


def readers(experiment: Experiment) -> list[int]:
    """The unfinished experiments that need its files: its steps, and runs that continue one."""
    continuing = Run.objects.filter(continues__experiment=experiment, state__in=LIVE)
    reads = Q(parent=experiment, state__in=UNFINISHED) | Q(pk__in=continuing.values("experiment"))
    return list(Experiment.objects.filter(reads).order_by("pk").values_list("pk", flat=True))


def adapt_clone(
    step: Experiment, document: dict[str, Any], chosen: Collection[int], seeds: int
) -> None:
    """Make a step's clone follow the same parent, and a clone of chosen runs their input runs."""
    if (after := step.spec.after) is None:
        return
    runs = step.runs.filter(pk__in=chosen).exclude(input_run=None)
    inputs = list(dict.fromkeys(runs.values_list("input_run", flat=True)))
    document["after"] = {"experiment": after.experiment, "runs": inputs or after.runs}
    if has_own_runs(step.spec) or len(inputs) == 1:
        return
    if not (chosen or seeds):
        document |= {key: step.document.get(key) for key in ("plan", "repeats")}
        return
    # Each row is run for each input run, so only the step's own parameters stay, each set once.
    own = [*step.spec.plan_parameters, *([step.spec.seed_parameter().name] if seeds else [])]
    rows = ({key: row[key] for key in own if key in row} for row in document["plan"])
    document["plan"] = list({json.dumps(row): row for row in rows if row}.values())
