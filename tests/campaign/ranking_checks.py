"""Compare objectives, groups, best runs and searches with the ledgers."""

import math
import statistics
from collections import Counter, defaultdict

from experiments.models.states import ExperimentState, RunState
from tests.campaign.documents import CONFIRM, SEARCHED
from tests.campaign.ledgers import key_of


def result(run, truth):
    """The last value that it wrote, if it has succeeded. Its state has a check of its own."""
    if key_of(run) in truth.damaged:
        return run.objective
    last = truth.executions(key_of(run))[-1:]
    points = last[0].points() if last and run.state == RunState.SUCCEEDED else []
    return points[-1][1] if points else None


def groups(experiment, truth):
    """The results of each setting's runs, by run."""
    found = defaultdict(dict)
    for run in experiment.runs.all():
        setting = run.params.get("x", run.pk) if "seed" in run.params else run.pk
        found[setting][run] = result(run, truth)
    return list(found.values())


def best_runs(experiment, truth):
    """The runs that may be called the best: one, but for a tie or a search's model's choice."""
    scored = [group for group in groups(experiment, truth) if _values(group)]
    if experiment.spec.search:
        confirmed = [it for it in scored if any(run.params["seed"] and it[run] for run in it)]
        if not any(map(_is_trusted, confirmed)):
            return {run for group in scored for run in group if group[run]}
        scored = confirmed

    def order(group):
        return not _is_trusted(group), statistics.mean(_values(group))

    first = [group for group in scored if order(group) == min(map(order, scored))]
    return {run for group in first for run in group if group[run] == min(_values(group))}


def ranking_is_true(experiment, truth, get):
    """`get` reads a route of the experiment's."""
    expected = {frozenset(run.pk for run in it): _values(it) for it in groups(experiment, truth)}
    best, named = best_runs(experiment, truth), get(experiment)["best_run"]
    if (named and named["id"]) not in ({run.pk for run in best} or {None}):
        yield f"names {named and named['label']} as its best run, and not {[*map(str, best)]}."
    if all(len(runs) == 1 for runs in expected):
        return
    listed = get(experiment, "groups/")["results"]
    if {frozenset(group["runs"]) for group in listed} != expected.keys():
        yield f"has the groups {[it['runs'] for it in listed]}, and not {[*map(sorted, expected)]}."
        return
    if named and named["id"] not in listed[0]["runs"]:
        yield "lists another group first than that of its best run."
    for group in listed:
        values = expected[frozenset(group["runs"])]
        mean = statistics.mean(values) if values else None
        std = statistics.stdev(values) if len(values) > 1 else None
        for name, true in (("count", len(values)), ("mean", mean), ("std", std)):
            if group[name] != true and not math.isclose(group[name] or 0, true or math.inf):
                yield f"gives {group['label']} the {name} {group[name]}, from {values}."


def search_is_whole(experiment, truth):
    """Each point once, and after them the leaders again with new seeds."""
    if not experiment.spec.search:
        return
    runs = list(experiment.runs.all())
    points = [run for run in runs if not run.params["seed"]]
    again = [run for run in runs if run.params["seed"]]
    tried = Counter(run.params["x"] for run in points if run.state != RunState.CANCELLED)
    seeds = Counter((run.params["x"], run.params["seed"]) for run in again)
    if max([*tried.values(), *seeds.values()], default=1) > 1:
        yield "ran a point twice with one seed."
    scored = {run.params["x"] for run in points if result(run, truth)}
    if not scored >= {run.params["x"] for run in again}:
        yield "confirmed a point that had no result."
    ends = [one.ended or 0 for run in points if result(run, truth) for one in _of(run, truth)]
    if any(one.began < max(ends, default=0) for run in again for one in _of(run, truth)):
        yield "began to confirm before it had all its results."
    due = SEARCHED, min(len(scored), CONFIRM) * CONFIRM
    if experiment.state == ExperimentState.SUCCEEDED and (len(points), len(again)) != due:
        yield f"has {len(points)} points and {len(again)} runs that confirm, and not {due}."


def _of(run, truth):
    return truth.executions(key_of(run))


def _values(group):
    return [value for value in group.values() if value is not None]


def _is_trusted(group):
    return 3 * len(_values(group)) >= 2 * len(group)
