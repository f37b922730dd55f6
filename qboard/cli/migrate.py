import click

from qboard.cli.server import server_errors, setup_service


@click.command("migrate")
def command() -> None:
    """Create or update the tables of a shared service."""
    setup_service(running=False)
    from portal.serve import first_start

    with server_errors():
        first_start.migrate()
    click.echo("The database is up to date.")
