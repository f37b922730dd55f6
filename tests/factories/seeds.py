"""An experiment whose runs repeat each learning rate with several seeds."""

from django.utils import timezone

from tests.factories.experiments import add_experiment, add_points, add_run
from tests.factories.jobs import change


def add_groups(account, project, results, **spec):
    """`results` has each rate's objectives, or None for a failure. The seeds' steps differ."""
    experiment = add_experiment(account, project, **spec)
    for rate, values in results.items():
        first = experiment.runs.count() + 1
        for seed, value in enumerate(values, 1):
            state, steps = "succeeded", range(0, 85 + 10 * seed + seed // 2, 5 + 5 * seed)
            if value is None:
                state, steps = "failed", range(2)
            fields = {"group_number": first, "finished_at": timezone.now()}
            run = add_run(experiment, None, {"lr": rate, "seed": seed}, value, state, **fields)
            add_points(run, [(value or 2) + 1 - step / 100 for step in steps], steps=steps)
    return change(experiment, grouped_over=["seed"], state="succeeded")
