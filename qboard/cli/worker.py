import click

from qboard.cli.server import setup_service


@click.command("worker")
def command() -> None:
    """Run a worker of a shared service. Any number may run."""
    setup_service()
    from portal.server import background

    background.run_worker(with_liveness=True)
