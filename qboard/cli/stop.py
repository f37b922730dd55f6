"""`qboard stop`"""

import click

from qboard.cli.session import reporting
from qboard.cli.terminal import show


@click.command("stop")
def command() -> None:
    """Stop the portal that runs from QBOARD_HOME. Jobs go on, and are picked up next time."""
    from qboard.cli import background

    with reporting():
        show("The portal has stopped." if background.stop() else "No portal is running.")
