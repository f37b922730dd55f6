"""`qboard continue`"""

import click

from qboard.cli.session import ID, connected, json_option
from qboard.cli.submitting import report, set_option, show_warnings, wait_option


@click.command("continue")
@click.argument("run", type=ID)
@set_option
@wait_option
@json_option
def command(run: int, pairs: list[tuple[str, str]], wait: bool, as_json: bool) -> None:
    """Train the finished run RUN further, as a new experiment with a copy of its files."""
    from qboard.documents import typed_value

    with connected() as client:
        answer = client.continue_run(run, {key: typed_value(key, text) for key, text in pairs})
        show_warnings(answer)
        report(client, answer, wait=wait, as_json=as_json)
