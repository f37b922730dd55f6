"""The `qboard` command. A subcommand is imported only when it is used, so most start at once."""

from importlib import import_module

import click

# The summaries are here so that `qboard --help` imports no subcommand.
SECTIONS = {
    "Experiments": {
        "submit": "Submit an experiment file.",
        "check": "Validate an experiment file, with no portal.",
        "logdir": "Copy runs into a directory for your own TensorBoard.",
        "read-log": "Show what would be read from a log.",
        "import-candle": "Turn CANDLE settings into an experiment file.",
    },
    "On the portal's machine": {
        "serve": "Run the whole portal on this machine.",
        "admin": "Make an admin, and print a one-time sign-in link.",
        "token": "Print a new API token for the first admin.",
        "preset": "List, load and export descriptions of clusters.",
        "backup": "Write everything that the portal stores into one file.",
        "restore": "Fill a new portal from a backup.",
        "rotate-key": "Encrypt the stored secrets under a new key.",
    },
    "A shared service": {
        "migrate": "Create or update the tables.",
        "web": "Run the web server.",
        "worker": "Run a worker.",
        "beat": "Run the clock that wakes the workers.",
        "health": "Check the web server, worker or beat of this container.",
    },
}
COMMANDS = [name for section in SECTIONS.values() for name in section]


class LazyGroup(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        command: click.Command = import_module(f"{__name__}.{cmd_name.replace('-', '_')}").command
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for title, summaries in SECTIONS.items():
            with formatter.section(title):
                formatter.write_dl(list(summaries.items()))


@click.group(cls=LazyGroup)
@click.version_option(package_name="qboard")
def main() -> None:
    """Run machine-learning experiments on batch clusters."""
