"""`qboard environments`: the software that a user has described for themselves."""

from typing import Any

import click

from qboard.cli.accounts import given
from qboard.cli.session import connected, json_option
from qboard.cli.terminal import show, show_json, show_message, show_table

_cluster_option = click.option("--cluster", required=True, help="The cluster that has it.")


@click.group("environments", invoke_without_command=True)
@json_option
@click.pass_context
def command(context: click.Context, as_json: bool) -> None:
    """List your own environments, or manage one. `qboard clusters NAME` shows a cluster's."""
    if not context.invoked_subcommand:
        with connected() as client:
            (show_json if as_json else _show)(client.environments())


@command.command("set")
@click.argument("name")
@_cluster_option
@click.option("--module", "modules", multiple=True, help="Repeatable. They load in this order.")
@click.option("--conda", help="A conda environment's name or prefix.")
@click.option("--venv", help="A virtual environment's path.")
@click.option("--image", "container", help="An Apptainer image that each rank runs in.")
@click.option("--setup", help="Bash that runs after the others.")
@click.option(
    "--default/--no-default", "is_default", default=None, help="Use it when none is named."
)
@json_option
def change(name: str, cluster: str, modules: tuple[str, ...], as_json: bool, **parts: Any) -> None:
    """Add the environment NAME, or change the parts that are given. An empty value removes one."""
    with connected() as client:
        saved = client.set_environment(cluster, name, **given(parts | {"modules": modules or None}))
        show_json(saved) if as_json else _show([saved])


@command.command("rm")
@click.argument("name")
@_cluster_option
def remove(name: str, cluster: str) -> None:
    """Remove your environment NAME."""
    with connected() as client:
        client.remove_environment(cluster, name)
        show(f"Environment {name} is removed.")


def _show(environments: list[dict[str, Any]]) -> None:
    if not environments:
        show_message("You have no environment of your own. `qboard environments set` adds one.")
        return
    fields = ("cluster", "modules", "conda", "venv", "container", "setup")
    show_table(
        ["NAME", "CLUSTER", "MODULES", "CONDA", "VENV", "IMAGE", "SET-UP"],
        (
            [it["name"] + " (default)" * it["is_default"], *(it[field] for field in fields)]
            for it in environments
        ),
    )
