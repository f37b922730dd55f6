from pathlib import Path

import click

from qboard.cli.server import server_errors, setup_django


@click.command("backup")
@click.argument("file", type=click.Path(dir_okay=False, path_type=Path))
def command(file: Path) -> None:
    """Write the database and the stored files into FILE. The portal may be running."""
    setup_django()
    from portal.backup import create

    with server_errors():
        manifest = create.write(file)
    rows, files = sum(manifest["tables"].values()), manifest["files"]
    click.echo(f"Wrote {rows:,} rows and {files:,} files to {file}.")
    if manifest["key_check"]:
        click.echo("It does not hold the encryption key. Keep that too, in another place.")
