"""`qboard best`"""

import click

from qboard import PortalError
from qboard.cli.session import ID, connected, json_option
from qboard.cli.status import show_run
from qboard.cli.terminal import show_json, show_message


@click.command("best")
@click.argument("pk", metavar="EXPERIMENT", type=ID)
@json_option
def command(pk: int, as_json: bool) -> None:
    """Show the run with the best objective."""
    with connected() as client:
        experiment = client.experiment(pk)
        if not experiment["best_run"]:
            raise PortalError(f"No run of experiment {pk} has a finite objective.")
        if not experiment["finished"]:
            show_message(f"The best so far: experiment {pk} is {experiment['state']}.")
        (show_json if as_json else show_run)(client.run(experiment["best_run"]))
