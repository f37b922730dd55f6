import click

from qboard.cli.server import server_errors, setup_service


@click.command("migrate")
def command() -> None:
    """Create or update the tables of a shared service."""
    setup_service(running=False)
    from portal.backup import upgrade

    with server_errors():
        copy = upgrade.migrate()
    if copy:
        click.echo(f"The database as it was is in {copy}.")
    click.echo("The database is up to date.")
