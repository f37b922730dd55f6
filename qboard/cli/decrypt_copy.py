from pathlib import Path

import click

from qboard.cli.server import server_errors, setup_django


@click.command("decrypt-copy")
@click.argument("file", type=click.Path(exists=True, dir_okay=False, path_type=Path))
def command(file: Path) -> None:
    """Make the `env` values plain in FILE, a database as it was copied before an upgrade.

    A release that does not encrypt them can then use FILE as its qboard.sqlite3.
    """
    setup_django()
    from portal.backup import upgrade

    with server_errors():
        upgrade.decrypt_copy(file)
    click.echo(f"The `env` values in {file} are plain now.")
