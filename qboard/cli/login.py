"""`qboard login`: check a token, and keep it for that portal."""

import sys

import click

import qboard
from qboard.cli.session import json_option, reporting
from qboard.cli.terminal import show, show_json, show_message


@click.command("login")
@click.argument("url", required=False)
@json_option
def command(url: str | None, as_json: bool) -> None:
    """Keep an API token for the portal at URL, and make that portal the default.

    The token is asked for, or read from stdin.
    """
    from qboard import logins
    from qboard.connection import is_loopback

    with reporting():
        url = logins.default_url() if url is None else logins.address(url)
        kept = logins.read()
        if url.startswith("http:") and not is_loopback(url):
            show_message("Warning: without https, the token crosses the network unencrypted.")
        token = _token(url)
        with qboard.Client(url, token) as client:
            me = client.request("GET", "me/")
        if "username" not in me:
            raise qboard.PortalError(f"{url} does not answer as a qboard portal.")
        logins.write(logins.Logins(url, kept.tokens | {url: token}))
        if logins.default_url() != url:
            show_message(
                f"Warning: QBOARD_URL or QBOARD_HOME sends commands to {logins.default_url()}."
            )
        elif logins.token_for(url) != token:
            show_message("Warning: commands use QBOARD_TOKEN for as long as it is set.")
        if as_json:
            show_json({"url": url} | me)
        else:
            show(f"Logged in to {url} as {me['username']}. The token is in {logins.location()}.")


def _token(url: str) -> str:
    if sys.stdin.isatty():
        show_message(f"Make a token at {url}/profile/tokens/")
        token: str = click.prompt("Token", hide_input=True, err=True)
    else:
        token = sys.stdin.buffer.readline(1000).decode(errors="replace")
    if not token.strip():
        raise qboard.Invalid("No token came on stdin.")
    return token.strip()
