from pathlib import Path

import click

from qboard.cli.server import server_errors, setup_django


@click.command("restore")
@click.argument("file", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option("--without-key", is_flag=True, help="Go on although its encryption key is lost.")
@click.option(
    "--keep-access",
    is_flag=True,
    help="Trust its tokens and sign-ins without the old portal's `revocations` file.",
)
def command(file: Path, without_key: bool, keep_access: bool) -> None:
    """Fill a new portal from the backup FILE, on SQLite or PostgreSQL."""
    setup_django()
    from portal.backup import restore

    with server_errors():
        manifest = restore.read(file, without_key=without_key, keep_access=keep_access)
    click.echo(
        f"Restored the portal as it was at {manifest['created_at'][:19]} UTC.\n"
        "Every cluster is paused. Make sure that the old portal has stopped, start this one, "
        "and resume each cluster in the admin panel."
    )
    revoked = manifest["revoked"]
    if revoked.held:
        click.echo(
            "QBOARD_HOME has no complete `revocations` file for the time since the backup, so "
            f"sign-ins are on hold for all users ({revoked.held}). Get a link with `qboard admin "
            "NAME`, and confirm each user under Access holds in the admin panel."
        )
    elif not revoked.is_log_complete:
        click.echo(
            "What was revoked since the backup is not known. Revoke it again in the admin panel."
        )
    if revoked.tokens:
        why = "were revoked" if revoked.is_log_complete else "may have been revoked"
        click.echo(f"API tokens left out, as they {why} since: {revoked.tokens}.")
    if revoked.memberships:
        click.echo(f"Project memberships removed or lowered since: {revoked.memberships}.")
    if revoked.deactivated:
        click.echo(
            f"Deactivated or deleted since, and so inactive: {', '.join(revoked.deactivated)}."
        )
    if revoked.passwords:
        click.echo(
            f"Their passwords have changed since, and need a reset: {', '.join(revoked.passwords)}."
        )
