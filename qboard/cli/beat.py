import click

from qboard.cli.server import setup_service


@click.command("beat")
def command() -> None:
    """Run the clock of a shared service. One is enough, and a second does no harm."""
    setup_service()
    from portal.server import background

    background.run_beat(with_liveness=True)
