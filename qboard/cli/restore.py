from pathlib import Path

import click

from qboard.cli.server import server_errors, setup_django


@click.command("restore")
@click.argument("file", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option("--without-key", is_flag=True, help="Go on although its encryption key is lost.")
@click.option(
    "--keep-tokens",
    is_flag=True,
    help="Keep its API tokens even if it cannot be known which were revoked since.",
)
def command(file: Path, without_key: bool, keep_tokens: bool) -> None:
    """Fill a new portal from the backup FILE, on SQLite or PostgreSQL."""
    setup_django()
    from portal.backup import restore

    with server_errors():
        manifest = restore.read(file, without_key=without_key, keep_tokens=keep_tokens)
    click.echo(
        f"Restored the portal as it was at {manifest['created_at'][:19]} UTC.\n"
        "Every cluster is paused. Make sure that the old portal has stopped, start this one, "
        "and resume each cluster in the admin panel."
    )
    ended = manifest["ended"]
    if not ended.is_known:
        click.echo(
            "QBOARD_HOME has no whole `revocations` file for the time since the backup. "
            "Deactivate again whoever was deactivated since, and reset passwords that had leaked."
        )
    if ended.tokens:
        why = "were revoked" if ended.is_known else "may have been revoked"
        click.echo(f"API tokens left out, as they {why} since: {ended.tokens}.")
    if ended.deactivated:
        click.echo(
            f"Deactivated or deleted since, and so inactive: {', '.join(ended.deactivated)}."
        )
    if ended.passwords:
        click.echo(
            f"Their passwords have changed since, and need a reset: {', '.join(ended.passwords)}."
        )
