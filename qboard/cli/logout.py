"""`qboard logout`: forget a kept token."""

import click

from qboard import Invalid
from qboard.cli.session import json_option, reporting
from qboard.cli.terminal import show, show_json


@click.command("logout")
@click.argument("url", required=False)
@json_option
def command(url: str | None, as_json: bool) -> None:
    """Forget the token for the portal at URL, or for that of the last login."""
    from qboard import logins

    with reporting():
        kept = logins.read()
        url = kept.current if url is None else logins.address(url)
        if not kept.tokens.pop(url, ""):
            raise Invalid(f"No token is kept for {url or 'a default portal'}.")
        logins.write(logins.Logins("" if url == kept.current else kept.current, kept.tokens))
        if as_json:
            show_json({"url": url})
        else:
            show(f"Forgot the token. It works until you revoke it at {url}/profile/tokens/")
