import click

from qboard.cli.server import server_errors, setup_django


@click.command("admin")
@click.argument("name")
@click.option("--promote", is_flag=True, help="If NAME is an ordinary user, make that user one.")
def command(name: str, promote: bool) -> None:
    """Make the admin NAME, unless there is one, and print a one-time sign-in link."""
    setup_django()
    from portal.server import first_start, preflight
    from portal.users import signin

    with server_errors():
        preflight.check_migrations()
        url = first_start.known_url()
        click.echo(signin.make_link(first_start.make_admin(name, promote=promote), url))
