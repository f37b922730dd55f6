"""`qboard certify`"""

import signal
import textwrap
import time
from collections import Counter
from typing import Any

import click

from qboard.certification import CHECKS
from qboard.cli.session import FAILED, connected, json_option
from qboard.cli.terminal import counts, show, show_json, show_message

_INDENT = " " * 23


@click.command("certify")
@click.argument("cluster")
@click.option(
    "--only",
    type=click.Choice(list(CHECKS)),
    multiple=True,
    help="Make just this check, after the first job. Repeatable.",
)
@click.option("--queue", default="", help="[default: the default one, if it takes two nodes]")
@click.option("--allocation", default="", help="[default: your account's]")
@click.option("--environment", default="", help="The software to try.  [default: the default one]")
@click.option("--nodes", type=click.IntRange(1, 64), help="For launchers and packing. [default: 2]")
@click.option(
    "--timeout",
    type=click.FloatRange(0, min_open=True),
    default=60,
    metavar="MINUTES",
    help="How long to wait in all.  [default: 60]",
)
@click.option("--keep", is_flag=True, help="Keep the experiments and their files, to look at them.")
@json_option
def command(cluster: str, timeout: float, as_json: bool, **options: Any) -> None:
    """Try each launcher on two nodes, packing, cancelling, walltime and continuation on CLUSTER.

    It sends about ten short jobs under your account, says how to fix what fails, and removes
    what it made. The exit code is 0 only if no check failed.
    """
    _clean_up_on_signals()

    def show_check(row: dict[str, Any]) -> None:
        remedy = row["remedy"] and f"What to do: {row['remedy']}"
        text = f"{row['detail']}\n{remedy if row['outcome'] == 'failed' else row['remedy']}"
        heading = f"{row['outcome']:9}{row['check']}".ljust(len(_INDENT))
        (show_message if as_json else show)(heading + textwrap.indent(text, _INDENT).strip())

    with connected() as client:
        result = client.certify(cluster, timeout=timeout * 60, on_check=show_check, **options)
    if as_json:
        show_json(result)
    else:
        show(f"{result['cluster']}: {counts(Counter(it['outcome'] for it in result['checks']))}.")
    if not result["passed"] or (result["left"] and not options["keep"]):
        raise click.exceptions.Exit(FAILED)


def _clean_up_on_signals() -> None:
    """A later signal also ends the cleaning. One that comes twice, as from `timeout`, does not."""
    ignored_until = 0.0

    def interrupt(*_: object) -> None:
        nonlocal ignored_until
        if time.monotonic() > ignored_until:
            ignored_until = time.monotonic() + 1
            raise KeyboardInterrupt

    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, interrupt)
