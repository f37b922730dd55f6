"""`qboard check`: validate an experiment file with no server."""

from __future__ import annotations

import json
from pathlib import Path
from typing import TYPE_CHECKING

import click

from qboard.cli.terminal import show, show_message

if TYPE_CHECKING:
    from experiments.spec import PlannedRun, Spec

_RUNS_SHOWN = 20


@click.command("check")
@click.argument("file", type=click.Path(path_type=Path))
@click.option("--json", "as_json", is_flag=True, help="Print the runs and the space as JSON.")
def command(file: Path, as_json: bool) -> None:
    """Validate an experiment file or a batch script, and show the runs that it stands for."""
    from experiments.planning import planned_runs
    from experiments.spec import SpecError, chains, load, spec_warnings
    from experiments.spec.batch.advice import refuse_submitting_command

    try:
        document = load(file)
        document = {"cluster": "any cluster"} | document if "script" in document else document
        checked = []
        for step, spec in chains.parse_steps(document):
            with step.naming_errors():
                refuse_submitting_command(spec.command or "")
                checked.append((step.name, spec, planned_runs(spec)))
    except SpecError as error:
        for problem in error.problems:
            show_message(f"{file}: {problem}")
        raise click.exceptions.Exit(2) from None
    for name, spec, runs in checked:
        for warning in spec_warnings(spec):
            show_message(f"Warning: step {name}: {warning}" if name else f"Warning: {warning}")
        if not as_json:
            _describe(spec, runs, is_first=name == checked[0][0])
    if as_json:
        steps = [{"name": name, **_as_json(spec, runs)} for name, spec, runs in checked]
        click.echo(json.dumps({"steps": steps} if name else _as_json(spec, runs)))


def _as_json(spec: Spec, runs: list[PlannedRun]) -> dict[str, object]:
    space = spec.search.space if spec.search else {}
    return {"runs": [run._asdict() for run in runs], "space": space}


def _describe(spec: Spec, runs: list[PlannedRun], *, is_first: bool) -> None:
    from experiments.spec import search_runs

    total = search_runs.budget(spec) or len(runs)
    count, inputs = f"{total:,} run{'s' * (total != 1)} on {spec.cluster}", ""
    if after := spec.after:
        parent = f"experiment {after.experiment}" if is_first else "the step before"
        which = {"best": "the best run", "each": "each run"}.get(str(after.runs), "each chosen run")
        inputs = f" for {which} of {parent}"
    show(f"{spec.name} is valid: {count}{inputs}.")
    if spec.objective.metric:
        show(f"Runs are ranked by {spec.objective.metric}, {spec.objective.goal}imised.")
    asked = spec.script.header if spec.script else spec.resources
    if walltime := spec.resources.walltime or asked.walltime:
        nodes = spec.resources.nodes if "nodes" in spec.resources.model_fields_set else asked.nodes
        hours = total * nodes * walltime / 3600
        show(f"The runs ask for {hours:,.2f} node-hours{inputs or ' in all'}.")
    for run in runs[:_RUNS_SHOWN]:
        show(f"  {run.label}  {json.dumps(run.params, ensure_ascii=False)}")
    if len(runs) > _RUNS_SHOWN:
        show(f"  and {len(runs) - _RUNS_SHOWN:,} more")
    if total > len(runs):
        show(f"The search chooses the other {total - len(runs):,} as it goes.")
