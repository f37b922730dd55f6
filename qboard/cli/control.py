"""What `qboard pause`, `resume` and `rerun` share."""

from typing import Any

import click

from qboard.cli.session import ID, connected, json_option, run_option
from qboard.cli.terminal import counts, show, show_json


def control_command(action: str, help_text: str) -> click.Command:
    """A command that calls the client's method `action` on an experiment or on one run."""

    @click.command(action, help=help_text)
    @click.argument("pk", metavar="ID", type=ID)
    @run_option
    @json_option
    def command(pk: int, is_run: bool, as_json: bool) -> None:
        with connected() as client:
            act = getattr(client, action)
            if is_run:
                act(client.run(pk)["experiment"], [pk])
                (show_json if as_json else _show_run)(client.run(pk))
            else:
                (show_json if as_json else show_experiment)(act(client.experiment(pk)))

    return command


def show_experiment(experiment: dict[str, Any]) -> None:
    name = f"Experiment {experiment['id']} ({experiment['name']})"
    show(f"{name}: {experiment['state']}. Runs: {counts(experiment['run_counts']) or 'none'}.")


def _show_run(run: dict[str, Any]) -> None:
    show(f"Run {run['id']} ({run['label']}): {run['state']}. {run['message']}".rstrip())
