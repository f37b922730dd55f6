"""`qboard check`: validate an experiment file with no server."""

import json
from pathlib import Path

import click

from experiments.spec import PlannedRun, Spec, SpecError, load, parse, planned_runs, spec_warnings

_RUNS_SHOWN = 20


@click.command("check")
@click.argument("file", type=click.Path(path_type=Path))
@click.option("--json", "as_json", is_flag=True, help="Print the runs and the space as JSON.")
def command(file: Path, as_json: bool) -> None:
    """Validate an experiment file, and show the runs that it stands for."""
    try:
        spec = parse(load(file))
        runs = planned_runs(spec)
    except SpecError as error:
        for problem in error.problems:
            click.echo(f"{file}: {problem}", err=True)
        raise click.exceptions.Exit(2) from None
    for warning in spec_warnings(spec):
        click.echo(f"Warning: {warning}", err=True)
    if as_json:
        space = spec.search.space if spec.search else {}
        click.echo(json.dumps({"runs": [run._asdict() for run in runs], "space": space}))
    else:
        _describe(spec, runs)


def _describe(spec: Spec, runs: list[PlannedRun]) -> None:
    total = spec.search.budget if spec.search else len(runs)
    click.echo(f"{spec.name} is valid: {total:,} run{'s' * (total != 1)} on {spec.cluster}.")
    if walltime := spec.resources.walltime:
        hours = total * spec.resources.nodes * walltime / 3600
        click.echo(f"The runs ask for {hours:,.2f} node-hours in all.")
    for run in runs[:_RUNS_SHOWN]:
        click.echo(f"  {run.label}  {json.dumps(run.params, ensure_ascii=False)}")
    if len(runs) > _RUNS_SHOWN:
        click.echo(f"  and {len(runs) - _RUNS_SHOWN:,} more")
    if total > len(runs):
        click.echo(f"The search chooses the other {total - len(runs):,} as it goes.")
