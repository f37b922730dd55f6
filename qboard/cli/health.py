import http.client

import click

from portal.server import liveness
from qboard.cli.web import PORT


@click.command("health")
@click.argument("role", type=click.Choice(["web", "worker", "beat"]))
@PORT
def command(role: str, port: int) -> None:
    """Exit 0 if this container's web server, worker or beat is at work."""
    if role == "web":
        _ask_web(port)
    elif not liveness.is_alive(role):
        raise click.ClickException(f"No {role} has worked here in the last {liveness.SILENCE} s.")
    click.echo("ok")


def _ask_web(port: int) -> None:
    connection = http.client.HTTPConnection("127.0.0.1", port, timeout=8)
    try:
        connection.request("GET", "/healthz/web")
        status = connection.getresponse().status
    except (OSError, http.client.HTTPException) as error:
        raise click.ClickException(f"Port {port} does not answer: {error}.") from None
    finally:
        connection.close()
    if status != 200:
        raise click.ClickException(f"The web server answers with HTTP status {status}.")
