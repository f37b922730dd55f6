"""`qboard open`"""

import os
import sys
import webbrowser

import click

from qboard.cli.session import ID, connected, run_option
from qboard.cli.terminal import show, show_json


@click.command("open")
@click.argument("pk", metavar="[ID]", type=ID, required=False)
@run_option
@click.option("--tensorboard", is_flag=True, help="Its TensorBoard, in place of its page.")
@click.option("--json", "as_json", is_flag=True, help="Print the address as JSON; open nothing.")
def command(pk: int | None, is_run: bool, tensorboard: bool, as_json: bool) -> None:
    """Open experiment ID, or the portal, in a browser, and print the address."""
    if (is_run or tensorboard) and not pk:
        raise click.UsageError("Give an ID.")
    with connected() as client:
        # Made here: an address from the portal's answer could start any program.
        url = f"{client.url}/"
        if pk:
            (client.run if is_run else client.experiment)(pk)
            url += f"{'runs' if is_run else 'experiments'}/{pk}/{'tensorboard/' * tensorboard}"
        if as_json:
            show_json({"url": url})
            return
        show(url)
    # Over SSH, Python would start a text browser, which cannot show the pages.
    if sys.platform != "linux" or any(map(os.getenv, ("BROWSER", "DISPLAY", "WAYLAND_DISPLAY"))):
        webbrowser.open(url)
