import gc

import click

from portal import home
from qboard.cli.server import server_errors, setup_django


@click.command()
@click.option("--port", type=click.IntRange(0, 65535), help="[default: 8000]")
@click.option("--detach", is_flag=True, help="Run in the background, until `qboard stop`.")
@click.option("--demo", is_flag=True, help="On first start, submit an example to this machine.")
def command(port: int | None, detach: bool, demo: bool) -> None:
    """Run the whole portal on this machine."""
    if detach:
        _detach(port, demo)
        return
    gc.disable()  # while importing, which creates little garbage
    setup_django()
    from portal.server.main import serve

    with server_errors():
        serve(home.USUAL_PORT if port is None else port, demo=demo, say=click.echo)


def _detach(port: int | None, demo: bool) -> None:
    from qboard.cli import background
    from qboard.cli.session import reporting

    with reporting():
        click.echo(background.start(port, demo=demo))
