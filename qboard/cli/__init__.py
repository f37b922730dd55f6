"""The `qboard` command. A subcommand is imported only when it is used, so most start at once."""

from importlib import import_module

import click

COMMANDS = ("serve", "token", "submit", "check", "read-log", "logdir", "import-candle", "preset")


class LazyGroup(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        command: click.Command = import_module(f"{__name__}.{cmd_name.replace('-', '_')}").command
        return command


@click.group(cls=LazyGroup)
@click.version_option(package_name="qboard")
def main() -> None:
    """Run machine-learning experiments on batch clusters."""
