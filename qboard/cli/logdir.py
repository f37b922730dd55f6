"""`qboard logdir`: a run's curves as event files for a stock TensorBoard."""

import shlex
from pathlib import Path

import click

from qboard import polling
from qboard.cli.session import ID, connected
from qboard.cli.terminal import show, show_json, show_message


@click.command("logdir")
@click.argument("pk", metavar="ID", type=ID)
@click.argument("directory", metavar="DIR", type=click.Path(path_type=Path, file_okay=False))
@click.option("--experiment", is_flag=True, help="ID is an experiment: write all of its runs.")
@click.option("-f", "--follow", is_flag=True, help="Go on appending until it has ended.")
@click.option("--json", "as_json", is_flag=True, help="Print what was written, as JSON.")
def command(pk: int, directory: Path, experiment: bool, follow: bool, as_json: bool) -> None:
    """Write run ID as TensorBoard event files, one directory for each node."""
    from qboard.mirror import Mirror

    with connected() as client:
        subject = client.experiment(pk) if experiment else client.run(pk)
        mirror = Mirror(client._api, subject, directory)
        if follow:
            any(polling.answers(mirror.update))
        else:
            mirror.update()
        if as_json:
            show_json({"directory": str(directory), "sources": sorted(mirror.files.copies)})
        elif mirror.files.copies:
            show(f"Open it with: tensorboard --logdir {shlex.quote(str(directory))}")
        else:
            show_message("There are no curves to write.")
