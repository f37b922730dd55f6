from pathlib import Path

import click

from qboard.cli.server import server_errors, setup_django


@click.command("restore")
@click.argument("file", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option("--without-key", is_flag=True, help="Go on although its encryption key is lost.")
def command(file: Path, without_key: bool) -> None:
    """Fill a new portal from the backup FILE, on SQLite or PostgreSQL."""
    setup_django()
    from portal.keeping import restore

    with server_errors():
        manifest = restore.read(file, without_key=without_key)
    click.echo(
        f"Restored the portal as it was at {manifest['created_at'][:19]} UTC.\n"
        "Every cluster is paused. Make sure that the old portal has stopped, start this one, "
        "and resume each cluster in the admin panel."
    )
