"""`qboard preset`: clusters from and to files, on the server's machine."""

from pathlib import Path

import click

from qboard.cli.server import server_errors, setup_django


@click.group("preset")
@click.pass_context
def command(context: click.Context) -> None:
    """List, load and export descriptions of clusters."""
    setup_django()
    context.with_resource(server_errors())


@command.command("list")
def list_presets() -> None:
    """Show the presets that come with qboard."""
    from clusters import presets

    for name, description in presets.descriptions().items():
        click.echo(f"{name:12}{description}")


@command.command()
@click.argument("source")
@click.option("--name", default="", help="The cluster's name, in place of the preset's.")
@click.option("--host", default="", help="The login host.")
def load(source: str, name: str, host: str) -> None:
    """Add a cluster from SOURCE: a preset's name, or a file."""
    from clusters import presets

    try:
        if source in presets.names():
            raw = presets.shipped(source)
        else:
            with Path(source).open("rb") as file:
                raw = file.read(presets.MAX_BYTES + 1)
        cluster = presets.load(raw, name=name, host=host)
    except OSError as error:
        shipped = ", ".join(presets.names())
        raise click.UsageError(f"{source}: {error.strerror}. The presets are {shipped}.") from None
    except presets.PresetError as error:
        click.echo(f"{source}: {error}", err=True)
        raise click.exceptions.Exit(2) from None
    click.echo(f"Added cluster {cluster}.")
    if cluster.unfilled:
        click.echo(cluster.unfilled)


@command.command()
@click.argument("name")
def export(name: str) -> None:
    """Print the cluster NAME as a preset."""
    from clusters import presets
    from clusters.models import Cluster

    cluster = Cluster.objects.filter(name=name).first()
    if cluster is None:
        known = ", ".join(Cluster.objects.values_list("name", flat=True)) or "none"
        raise click.UsageError(f"There is no cluster {name!r}. This portal has: {known}.")
    click.echo(presets.export(cluster).encode(), nl=False)
