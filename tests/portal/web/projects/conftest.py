import pytest
from django.contrib.auth.models import User
from django.utils import timezone

from experiments.models import Job, Role
from tests.cast import member
from tests.factories.experiments import add_experiment, add_points, add_run, add_stream
from tests.factories.jobs import change


@pytest.fixture
def chief(project):
    """An owner of the project who is neither the submitter nor a superuser."""
    return member(project, "chief", Role.OWNER)


@pytest.fixture
def root(db):
    return User.objects.create_superuser("root")


@pytest.fixture
def finish(account, project):
    """finish(runs) is a finished experiment. Each run has a log, a curve and a node-hour."""

    def finish(runs=1, at=None, **spec):
        experiment = add_experiment(account, project, **spec)
        for _ in range(runs):
            run = add_run(experiment, params={"lr": 0.1}, objective=0.5, state="succeeded")
            add_stream(run, "log", b"loss 0.5\n", rank=0)
            add_points(run, [1.0, 0.5])
        jobs = Job.objects.filter(experiment=experiment)
        jobs.update(phase="closed", node_seconds=3600, started_at=timezone.now())
        return change(experiment, state="succeeded", finished_at=at or timezone.now())

    return finish


@pytest.fixture
def experiment(finish):
    return finish()
