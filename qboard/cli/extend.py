"""`qboard extend`"""

import click

from qboard.cli.session import ID, connected, json_option
from qboard.cli.terminal import show, show_json


@click.command("extend")
@click.argument("pk", metavar="EXPERIMENT", type=ID)
@click.argument("runs", type=click.IntRange(1))
@json_option
def command(pk: int, runs: int, as_json: bool) -> None:
    """Let the search EXPERIMENT make RUNS more runs."""
    with connected() as client:
        experiment = client.extend(client.experiment(pk), runs)
        if as_json:
            show_json(experiment)
        else:
            show(f"Experiment {pk} ({experiment['name']}) may make {experiment['budget']:,} runs.")
