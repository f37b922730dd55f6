"""From an experiment file to stored runs. Everything is checked before anything is stored."""

import difflib
import json
import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

from django.contrib.auth.models import User
from django.db import transaction

from clusters.connections.workers import wake
from clusters.models import Account, Cluster
from clusters.resources import ResourceError
from experiments.files import uploads
from experiments.jobscript import batch, rendering, site
from experiments.models import Event, EventKind, Experiment, Project, Run, Tag, variables
from experiments.objective import warm_start
from experiments.planning import planned_runs
from experiments.services import cloning, code_warnings, grouping, steps
from experiments.spec import PlannedRun, Spec, SpecError, chains, credentials, parse, search_runs
from experiments.spec.batch.advice import refuse_submitting_command


@dataclass(frozen=True)
class Preview:
    script: str
    runs: int
    node_hours: float | None  # at most; None when nothing limits the walltime
    warnings: list[str]
    spec: Spec
    planned: list[PlannedRun]  # for a search, only its first runs


@dataclass(frozen=True)
class _Draft:
    """An experiment that has been checked, and is not yet stored."""

    experiment: Experiment
    spec: Spec  # with its plan
    runs: list[PlannedRun]
    count: int  # of the runs that it will have in the end
    script: str
    step: str  # its name in a file with `steps`


def preview(user: User, document: Mapping[str, Any]) -> Preview:
    """What `submit` would do. The code need not have been uploaded yet."""
    drafts = _drafts(user, document)
    scripts = (f"# Step {it.step}\n{it.script}" if it.step else it.script for it in drafts)
    hours = [_node_hours(it.experiment, it.count) for it in drafts]
    warnings = [
        f"Step {it.step}: {warning}" if it.step else warning
        for it in drafts
        for warning in it.experiment.warnings
    ]
    runs, first = sum(it.count for it in drafts), drafts[0]
    cost = None if 0 in hours else sum(hours)
    return Preview("\n".join(scripts), runs, cost, warnings, first.spec, first.runs)


def _node_hours(experiment: Experiment, count: int) -> float:
    spec, resolved = experiment.spec, site.Site.from_json(experiment.site)
    walltime = resolved.run.walltime
    if spec.pack and walltime:
        in_one_job = min(spec.max_concurrent or count, resolved.slots) * (
            spec.pack.walltime // walltime
        )
        hours = math.ceil(count / in_one_job) * spec.pack.nodes * spec.pack.walltime / 3600
    else:
        hours = count * resolved.run.nodes * (walltime or 0) / 3600
    return hours * ((spec.continuation.max_attempts if spec.continuation else 1) + spec.retries)


def submit(user: User, document: Mapping[str, Any], *, key: str = "") -> Experiment:
    """For a file with `steps`, gives the last of its experiments.

    Raises `SpecError`, or `IntegrityError` for a `key` that an experiment already has.
    """
    drafts = _drafts(user, document)
    last, upload = drafts[-1].experiment, None
    if last.spec.code and last.spec.code.upload:
        upload = uploads.find(user, last.spec.code.upload)
        if upload is None:
            message = "Give the id that POST /api/v1/uploads/ returned for your code."
            raise SpecError.at("code.upload", message)
    last.key = key or last.key
    with transaction.atomic():
        wake(last.account_id)  # which takes the lock that deleting the parent needs
        before = None
        for draft in drafts:
            experiment = draft.experiment
            experiment.upload = upload
            steps.link(experiment, user, before)
            experiment.save()
            Tag.objects.bulk_create(Tag(experiment=experiment, name=it) for it in draft.spec.tags)
            if steps.has_own_runs(draft.spec):
                add_runs(experiment, draft.runs, first=1)
            else:
                steps.add_runs(experiment)
            Event.record(experiment, EventKind.SUBMITTED, user=user)
            before = experiment
    return last


def add_runs(experiment: Experiment, runs: Iterable[PlannedRun], *, first: int) -> None:
    Run.objects.bulk_create(
        (
            Run(
                experiment=experiment, number=n, label=run.label, params_json=json.dumps(run.params)
            )
            for n, run in enumerate(runs, first)
        ),
        batch_size=1000,
    )
    grouping.regroup(experiment)


def resolve_site(spec: Spec, account: Account, runs: int) -> dict[str, Any]:
    try:
        return site.resolve(spec, account, runs).to_json()
    except ResourceError as error:
        raise site.as_spec_error(spec, error) from None


def _drafts(user: User, document: Mapping[str, Any]) -> list[_Draft]:
    drafts: list[_Draft] = []
    for step, spec in chains.parse_steps(document, partial(_parse, user)):
        with step.naming_errors():
            drafts.append(_draft(user, spec, step.name, drafts[-1] if drafts else None))
    return drafts


def _parse(user: User, document: Mapping[str, Any], is_first: bool) -> Spec:
    spec = parse(document)
    whole = credentials.move_to_env(document)
    if spec.after and is_first:
        parent = steps.find_parent(user, spec.after, find_account(user, spec.cluster))
        whole = steps.with_parent(whole, spec, parent)
    return spec if whole == document else parse(whole)


def _draft(user: User, spec: Spec, step: str, before: _Draft | None) -> _Draft:
    variables.require_values(spec.env)
    refuse_submitting_command(spec.command or "")
    account, project = find_account(user, spec.cluster), find_project(user, spec.project)
    cloning.check_original(user, spec)
    # Earlier results replace the initial design, so the search proposes from the start.
    runs = [] if spec.search and spec.search.warm_start else planned_runs(spec)
    budget = search_runs.budget(spec)
    document = spec.to_document()
    count = steps.count_runs(spec, budget or len(runs), before.count if before else None)
    if steps.has_own_runs(spec):
        document.pop("plan", None)
    experiment = Experiment(
        project=project,
        account=account,
        name=spec.name,
        document=document,
        site=resolve_site(spec, account, count),
        warnings=[
            *batch.warnings(spec.script, account.cluster.scheduler),
            *code_warnings.for_spec(user, spec),
        ],
        budget=budget,
        result_metric=(spec.objective.metric or "") if spec.candle else "",
    )
    experiment.spec = spec
    warm_start.begin(experiment, user)
    del experiment.spec  # the stored one has no plan
    script = _script(experiment, spec, runs)
    return _Draft(experiment, spec, runs, count, script, step)


def _script(experiment: Experiment, spec: Spec, runs: list[PlannedRun]) -> str:
    """The first job's script, with placeholders for the names that are made later."""
    first = next(iter(runs or planned_runs(spec)), None)
    if first is None:
        raise SpecError.at("search.warm_start", "It already covers the whole space.")
    task = rendering.Task(1, 1, first.label, steps.stand_ins(spec) | first.params)
    directory = f"{experiment.account.work_path}/EXPERIMENT"
    try:
        return rendering.script(
            spec, site.Site.from_json(experiment.site), 0, directory, "token", task
        )
    except ResourceError as error:
        raise site.as_spec_error(spec, error) from None


def find_account(user: User, name: str) -> Account:
    clusters = {cluster.name.lower(): cluster for cluster in Cluster.objects.all()}
    cluster = Cluster.objects.filter(name=name).first() or clusters.get(name.lower())
    if cluster is None:
        raise SpecError.at("cluster", f"There is no cluster {name}.{_hint(name, clusters)}")
    account = Account.objects.filter(user=user, cluster=cluster).first()
    if account is None:
        raise SpecError.at(
            "cluster", f"You have no account on {cluster} yet. Add one on the Accounts page."
        )
    if problem := account.forbidden or cluster.unfilled:
        raise SpecError.at("cluster", problem)
    return account


def find_project(user: User, name: str | None) -> Project:
    if name is None:
        return Project.private(user)
    projects = {project.name: project for project in Project.objects.restrict(user, "edit")}
    if name not in projects:
        hint = _hint(name, projects)
        raise SpecError.at("project", f"You are no owner or editor of a project {name}.{hint}")
    return projects[name]


def _hint(name: str, known: Iterable[str]) -> str:
    names = list(known)
    if near := difflib.get_close_matches(name, names, 1):
        return f" Did you mean {near[0]}?"
    return f" Choose from {', '.join(names[:20])}." if names else ""
