import click

from qboard.cli.server import server_errors, setup_service

PORT = click.option(
    "--port",
    type=click.IntRange(1, 65535),
    default=8000,
    envvar="QBOARD_PORT",
    show_default=True,
    help="The web server's port.",
)


@click.command("web")
@click.option("--host", default="127.0.0.1", show_default=True, help="The address to listen on.")
@PORT
def command(host: str, port: int) -> None:
    """Run the web server of a shared service."""
    setup_service()
    from django.conf import settings

    from portal.server import sockets, web

    with server_errors():
        listener = sockets.listen(port, host, "`--port N`")
    web.run(listener.detach(), settings.WEB_PROCESSES, graceful_timeout=20)
