import gc

import click

from qboard.cli.server import server_errors, setup_django


@click.command()
@click.option("--port", type=click.IntRange(0, 65535), default=8000, show_default=True)
@click.option("--demo", is_flag=True, help="On first start, submit an example to this machine.")
def command(port: int, demo: bool) -> None:
    """Run the whole portal on this machine."""
    gc.disable()  # while importing, which creates little garbage
    setup_django()
    from portal.server.main import serve

    with server_errors():
        serve(port, demo=demo, say=click.echo)
