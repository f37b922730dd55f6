"""The `qboard` command. A subcommand is imported only when it is used, so most start at once."""

from importlib import import_module

import click
from click.shell_completion import CompletionItem

from qboard import isolation

# The summaries are here so that `qboard --help` imports no subcommand.
SECTIONS = {
    "With a portal": {
        "connect": "Add a cluster by its ssh alias, and test it.",
        "login": "Keep an API token for a portal.",
        "logout": "Forget it.",
        "submit": "Submit an experiment file.",
        "attach": "Follow a job that you sent by hand.",
        "import": "Make runs of folders of earlier results.",
        "ls": "List experiments, or the runs of one.",
        "status": "Show an experiment, a run, or what is unfinished.",
        "logs": "Print or follow the logs of a run.",
        "usage": "Show what a run used, and what to ask for next time.",
        "cancel": "Cancel an experiment or a run.",
        "pause": "Start no more runs of an experiment, or hold a run.",
        "resume": "End a pause.",
        "rerun": "Give failed runs another attempt.",
        "continue": "Train a finished run further.",
        "evaluate": "Run a command on the best run of an experiment.",
        "extend": "Let a search make more runs.",
        "compare": "Show how runs differ.",
        "provenance": "Show exactly what a run ran, or save its code.",
        "best": "Show the best run of an experiment.",
        "export": "Write runs or points as CSV or JSON.",
        "chart": "Save a chart as SVG or PDF.",
        "download": "List and fetch the files of a run.",
        "logdir": "Copy runs into a directory for your own TensorBoard.",
        "open": "Open an experiment or a run in a browser.",
        "clusters": "List clusters, or the queues of one.",
        "accounts": "List, add and test your logins on clusters.",
        "certify": "Try launchers, packing and long runs on a cluster.",
        "environments": "Keep software environments of your own.",
    },
    "With no portal": {
        "check": "Validate an experiment file.",
        "read-log": "Show what would be read from a log.",
        "import-candle": "Turn CANDLE settings into an experiment file.",
        "completion": "Print the script for Tab completion.",
    },
    "On the portal's machine": {
        "serve": "Run the whole portal on this machine.",
        "stop": "Stop the portal that `serve` or `connect` started.",
        "admin": "Make an admin, and print a one-time sign-in link.",
        "token": "Print a new API token for the first admin.",
        "preset": "List, load and export descriptions of clusters.",
        "backup": "Write everything that the portal stores into one file.",
        "restore": "Fill a new portal from a backup.",
        "rotate-key": "Encrypt the stored secrets under a new key.",
        "decrypt-copy": "Ready a database's copy for the release before an upgrade.",
    },
    "A shared service": {
        "migrate": "Create or update the tables.",
        "web": "Run the web server.",
        "worker": "Run a worker.",
        "beat": "Run the clock that wakes the workers.",
        "health": "Check the web server, worker or beat of this container.",
    },
}
COMMANDS = {name: summary for section in SECTIONS.values() for name, summary in section.items()}


class LazyGroup(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        isolation.import_for_command()
        command: click.Command = import_module(f"{__name__}.{cmd_name.replace('-', '_')}").command
        return command

    def shell_complete(self, ctx: click.Context, incomplete: str) -> list[CompletionItem]:
        names = [name for name in COMMANDS if name.startswith(incomplete)]
        options = click.Command.shell_complete(self, ctx, incomplete)
        return [*(CompletionItem(name, help=COMMANDS[name]) for name in names), *options]

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for title, summaries in SECTIONS.items():
            with formatter.section(title):
                formatter.write_dl(list(summaries.items()))


@click.group(cls=LazyGroup, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="qboard")
def main() -> None:
    """Run machine-learning experiments on batch clusters."""
