"""Experiments that qboard did not submit: attached jobs and imported folders.

Such an experiment has no code, and each of its runs has one job and one attempt, whose paths are
the user's. `Experiment.directory` still names a folder of qboard's own, which need not exist.
Whatever the engine writes for the experiment goes there.
"""

import json
from collections.abc import Mapping
from typing import Any

from django.contrib.auth.models import User
from django.utils import timezone

from clusters.models import Account
from clusters.models.site import lines
from clusters.resources import Resources
from experiments.jobscript.site import Site
from experiments.models import Attempt, Experiment, Job, Run
from experiments.models.states import JobPhase, RunState
from experiments.objective import warm_start
from experiments.services import submission
from experiments.spec import parse

_UNKNOWN_COMMAND = "# not known"  # a spec must have one


def check_keys(user: User, name: str, project: str) -> None:
    """Raises the `SpecError` that `create_experiment` would, before any slow work."""
    keys = {"name": name or "any", "cluster": "any", "command": _UNKNOWN_COMMAND}
    parse(keys)
    submission.find_project(user, project or None)


def create_experiment(
    account: Account,
    origin: Experiment.Origin,
    keys: Mapping[str, Any],
    *,
    work_path: str,
    resources: Resources | None = None,
) -> Experiment:
    """`keys` are those of an experiment file, such as `name`. Raises `SpecError`.

    `work_path` is the account's work directory as an absolute path.
    """
    spec = parse({**keys, "cluster": account.cluster.name, "command": _UNKNOWN_COMMAND})
    resources = resources or Resources()
    site = Site(
        scheduler=account.cluster.scheduler,
        resources=resources,
        run=resources,
        packed=False,
        runs_per_node=1,
        directives=list(lines(account.cluster.directives)),  # they may name one of Slurm's clusters
        options={},
        modules=[],
        setup="",
        container="",
        launcher_args=[],
    )
    experiment = Experiment(
        project=submission.find_project(account.user, spec.project),
        account=account,
        name=spec.name,
        origin=origin,
        document=spec.to_document(),
        site=site.to_json(),
    )
    experiment.directory = f"{work_path.rstrip('/')}/{experiment.key}"
    warm_start.begin(experiment, account.user)
    experiment.save()
    return experiment


def add_run(
    experiment: Experiment, number: int, label: str, params: Mapping[str, Any], **job_fields: Any
) -> Attempt:
    """A queued run with its job. `job_fields` has at least `tracking` and `work_directory`."""
    run = Run.objects.create(
        experiment=experiment,
        number=number,
        label=label[:200],
        params_json=json.dumps(params),
        state=RunState.QUEUED,
    )
    job = Job.objects.create(experiment=experiment, **{"cpus": 0, "nodes": 1} | job_fields)
    job.move(JobPhase.ACCEPTED, sent_at=timezone.now())
    return Attempt.objects.create(run=run, job=job, number=1)
