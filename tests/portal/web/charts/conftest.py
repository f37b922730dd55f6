import json
from datetime import timedelta

import pytest

from experiments.models import Project, Run
from tests.factories.experiments import add_experiment, add_points, add_run


@pytest.fixture
def experiment(account, project):
    return add_experiment(account, project)


@pytest.fixture
def secret(account):
    """A run that the project's members cannot see."""
    experiment = add_experiment(account, Project.private(account.user), name="secret-name")
    run = add_run(experiment, "secret-label", {"secret-key": 1})
    add_points(run, [1, 2], "secret-node")
    return run


@pytest.fixture
def sweep(account, project):
    """sweep([(params, objective or None for a failure)], **spec): runs that end a minute apart."""

    def sweep(results, **spec):
        experiment = add_experiment(account, project, **spec)
        experiment.state = "succeeded"
        experiment.save()
        sign = -1 if experiment.spec.objective.goal == "max" else 1
        Run.objects.bulk_create(
            Run(
                experiment=experiment,
                number=number,
                label=f"run-{number}",
                params_json=json.dumps(params),
                state="failed" if value is None else "succeeded",
                objective_text="" if value is None else repr(float(value)),
                score=None if value is None else sign * value,
                finished_at=experiment.created_at + timedelta(minutes=number),
            )
            for number, (params, value) in enumerate(results, 1)
        )
        return experiment

    return sweep
