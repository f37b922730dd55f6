"""`qboard evaluate`"""

import click

from qboard.cli.session import ID, connected, json_option
from qboard.cli.submitting import report, show_warnings, wait_option


@click.command("evaluate")
@click.argument("pk", metavar="ID", type=ID)
@click.argument("text", metavar="COMMAND")
@wait_option
@json_option
def command(pk: int, text: str, wait: bool, as_json: bool) -> None:
    """Run COMMAND on the best run of experiment ID, with the same code and resources.

    Put it in single quotes. It finds that run's files in $QBOARD_INPUT_DIR.
    """
    with connected() as client:
        answer = client.evaluate(pk, text)
        show_warnings(answer)
        report(client, answer, wait=wait, as_json=as_json)
