"""`qboard completion`"""

import click
from click.shell_completion import get_completion_class

from qboard.cli import main


@click.command("completion")
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"]))
def command(shell: str) -> None:
    """Print a script that completes qboard's commands and options.

    For bash, add to ~/.bashrc: eval "$(qboard completion bash)"
    """
    completer = get_completion_class(shell)
    assert completer
    click.echo(completer(main, {}, "qboard", "_QBOARD_COMPLETE").source())
