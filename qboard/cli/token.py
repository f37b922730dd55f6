import click

from qboard.cli.server import server_errors, setup_django


@click.command()
def command() -> None:
    """Print a new API token for the first admin."""
    setup_django()
    from portal.server.first_start import first_admin, new_token

    with server_errors():
        click.echo(new_token(first_admin(), "qboard token"))
