import pytest

from tests.factories.jobs import change
from tests.factories.results import finish, record


@pytest.fixture
def sweep(submit, project):
    """Accuracy is maximised. By it: b, a, c, then d (NaN), e (failed) and f (waiting)."""
    plan = [
        {"id": "a", "lr": 0.1, "opt": "adam", "bn": True},
        {"id": "b", "lr": 0.001, "opt": "sgd", "bn": False},
        {"id": "c", "lr": 1e-5, "opt": "adam w", "bn": True},
        {"id": "d", "lr": 10, "opt": "sgd", "bn": True},
        {"id": "e", "lr": 9, "opt": "sgd", "bn": True},
        {"id": "f", "opt": "adam", "bn": None},
    ]
    experiment = submit(
        "echo {{args}}",
        plan=plan,
        params={"epochs": 5},
        objective={"metric": "acc", "goal": "max"},
        project=project.name,
    )
    runs = {run.label: run for run in experiment.runs.all()}
    results = {"a": (0.5, 0.3, 30), "b": (0.9, 2, 10), "c": (-0.25, 10, 200), "d": ("nan",) * 2}
    for label, (accuracy, loss, *seconds) in results.items():
        finish(runs[label], float(accuracy), *seconds)
        record(runs[label], "loss", [50, float(loss)])
    change(runs["e"], state="failed", reason="memory", message="It ran out of memory.")
    return experiment


@pytest.fixture
def seeded(submit, project):
    """seeded({label: [each seed's loss, or its state]}). The first group has lr 1, and so on."""

    def seeded(results, **keys):
        plan = [{"id": label, "lr": lr} for lr, label in enumerate(results, 1)]
        repeats = len(next(iter(results.values())))
        keys = {"objective": {"metric": "loss"}, "project": project.name} | keys
        experiment = submit("echo {{args}}", plan=plan, repeats=repeats, **keys)
        outcomes = (it for many in results.values() for it in many)
        for run, outcome in zip(experiment.runs.all(), outcomes, strict=True):
            if isinstance(outcome, str):
                change(run, state=outcome)
            else:
                record(finish(run, outcome), "acc", [1 - outcome])
        return experiment

    return seeded
