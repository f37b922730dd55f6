"""Compare the runs of experiments with `after` with their parents' ledgers."""

from pathlib import Path

from experiments.models.states import ExperimentState, RunState
from tests.campaign.ledgers import key_of
from tests.campaign.ranking_checks import best_runs


def followed_its_parent(run, executions, truth):
    """It began only after the parent's success, with the right run's directory and setting."""
    if not (executions and (parent := run.experiment.parent)):
        return
    if run.input_run not in _right_inputs(run, truth):
        yield f"has the wrong input run, {run.input_run}."
        return
    # A plan succeeds without its cancelled runs, and a search without its failed ones.
    left_out = [RunState.CANCELLED, *[RunState.FAILED, RunState.LOST] * bool(parent.spec.search)]
    for awaited in {run.input_run, *parent.runs.exclude(state__in=left_out)}:
        last = truth.executions(key_of(awaited))[-1:]
        if not last or last[0].exit_code != 0:
            yield f"began without the success of run {key_of(awaited)}."
        elif executions[0].began < last[0].ended:
            yield f"began before run {key_of(awaited)} had ended."
    for source in truth.executions(key_of(run.input_run))[-1:]:
        for one in executions:
            if (Path(one.input).resolve(), one.setting) != (source.directory, source.setting):
                yield f"was given {one.input} and {one.setting}, and its input was {source}."


def _right_inputs(run, truth):
    parent = run.experiment.parent
    if run.experiment.spec.after.runs == "each":
        return parent.runs.filter(label=run.label)
    return parent.runs.all() if parent.runs.count() == 1 else best_runs(parent, truth)


def had_no_input(run, truth):
    """Whether it was right to cancel it because of its parent."""
    if not (parent := run.experiment.parent):
        return False
    inputs = [it for it in _right_inputs(run, truth) if it.state == RunState.SUCCEEDED]
    return parent.state != ExperimentState.SUCCEEDED or not inputs


def follows_each_run(step):
    if step.parent and step.spec.after.runs == "each":
        own, due = (sorted(run.label for run in it.runs.all()) for it in (step, step.parent))
        if own != due and (step.state != ExperimentState.CANCELLED or len(own) > len(set(own))):
            yield f"has the runs {own}, and its parent has {due}."
