import click

from qboard.cli.server import server_errors, setup_service


@click.command("worker")
@click.option(
    "--processes",
    type=click.IntRange(1, 128),
    envvar="QBOARD_WORKER_PROCESSES",
    help="By default one for each core, as long as each gets 8 of QBOARD_WORKER_THREADS.",
)
def command(processes: int | None) -> None:
    """Run a worker of a shared service. Any number may run."""
    setup_service()
    from portal.server import background

    with server_errors():
        background.run_workers(processes)
