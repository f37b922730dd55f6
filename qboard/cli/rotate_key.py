import click

from qboard.cli.server import server_errors, setup_django


@click.command("rotate-key")
def command() -> None:
    """Encrypt the stored SSH keys, webhooks and `env` values under a new key."""
    setup_django()
    from portal.backup import keys

    with server_errors():
        rotation = keys.rotate()
    click.echo(f"Secrets now under the new key: {rotation.changed}.")
    if rotation.retired:
        click.echo(f"Earlier backups need the old key, which is in {rotation.retired}.")
    if rotation.unreadable:
        raise click.ClickException(
            f"Secrets that no key opens, and that stay as they were: {rotation.unreadable}."
        )
    if not rotation.retired:
        click.echo("The old key can now go from QBOARD_ENCRYPTION_KEY. Earlier backups need it.")
