"""`qboard cancel`"""

import click

from qboard.cli.session import ID, connected, json_option, run_option
from qboard.cli.terminal import show, show_json


@click.command("cancel")
@click.argument("pk", metavar="ID", type=ID)
@run_option
@json_option
def command(pk: int, is_run: bool, as_json: bool) -> None:
    """Cancel the runs of experiment ID that have not ended."""
    with connected() as client:
        read = client.run if is_run else client.experiment
        before = after = read(pk)
        if not before["finished"]:
            client.cancel(before["experiment"], [pk]) if is_run else client.cancel(pk)
            after = read(pk)
        name = f"Run {pk} ({after['label']})" if is_run else f"Experiment {pk} ({after['name']})"
        if as_json:
            show_json(after)
        elif before["finished"]:
            show(f"{name} has already ended: {after['state']}.")
        else:
            show(f"{name}: {after['state'] if after['finished'] else 'being cancelled'}.")
