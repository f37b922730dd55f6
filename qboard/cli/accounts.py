"""`qboard accounts`: the user's logins on clusters."""

from typing import Any

import click

from qboard.cli import self_test
from qboard.cli.session import FAILED, connected, json_option
from qboard.cli.terminal import show, show_json, show_message, show_table
from qboard.json_type import Json

_STATUSES = {
    "ok": "connected",
    "untested": "not tested",
    "needs_sign_in": "needs sign-in",
    "refused": "login refused",
}

allocation_option = click.option(
    "--allocation",
    help="The account to charge (the scheduler's -A), unless an experiment names one.",
)
workdir_option = click.option("--workdir", help="Where your experiments go on the cluster.")


@click.group("accounts", invoke_without_command=True)
@json_option
@click.pass_context
def command(context: click.Context, as_json: bool) -> None:
    """List your accounts on clusters, or manage one."""
    if not context.invoked_subcommand:
        with connected() as client:
            (show_json if as_json else _show_all)(client.accounts())


@command.command()
@click.argument("cluster")
@click.argument("username", metavar="LOGIN")
@allocation_option
@workdir_option
@json_option
def add(cluster: str, as_json: bool, **settings: str | None) -> None:
    """Add your LOGIN on CLUSTER, and print the public key to install there."""
    with connected() as client:
        account = client.add_account(cluster, **given(settings))
        if as_json:
            show_json(account)
            return
        show_message(
            f"Add this line to ~/.ssh/authorized_keys on {cluster}, "
            f"and then run `qboard accounts test {cluster}`."
        )
        show(f"{account['public_key']} qboard")


@command.command("set")
@click.argument("cluster")
@click.option("--login", "username", help="Your user name on the cluster.")
@allocation_option
@workdir_option
@json_option
def change(cluster: str, as_json: bool, **settings: str | None) -> None:
    """Change your account on CLUSTER. An empty value restores the cluster's default."""
    with connected() as client:
        _show_one(client.set_account(cluster, **given(settings)), as_json)


@command.command()
@click.argument("cluster")
@json_option
def test(cluster: str, as_json: bool) -> None:
    """Run the self-test of your account on CLUSTER. It sends one job, which ends at once."""
    with connected() as client:
        result = client.self_test(cluster, ask=self_test.ask, on_step=self_test.show_step)
        if as_json:
            show_json(result)
    if not result["passed"]:
        raise click.exceptions.Exit(FAILED)


@command.command("sign-in")
@click.argument("cluster")
@json_option
def sign_in(cluster: str, as_json: bool) -> None:
    """Log in to a CLUSTER that asks for a password or a one-time code."""
    with connected() as client:
        _show_one(client.sign_in(cluster, ask=self_test.ask), as_json)


@command.command("rm")
@click.argument("cluster")
def remove(cluster: str) -> None:
    """Remove your account on CLUSTER, if no experiment has run under it."""
    with connected() as client:
        client.remove_account(cluster)
        show(f"Your account on {cluster} is removed.")


def given(options: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value is not None}


def _show_one(account: Json, as_json: bool) -> None:
    show_json(account) if as_json else _show_all([account])


def _show_all(accounts: list[Json]) -> None:
    if not accounts:
        show_message("You have no account yet. `qboard connect ALIAS` adds one.")
        return
    fields = ("cluster", "username", "allocation", "workdir")
    show_table(
        ["CLUSTER", "LOGIN", "CHARGED TO", "WORK DIRECTORY", "STATUS"],
        ([*(it[field] for field in fields), _status(it)] for it in accounts),
    )


def _status(account: Json) -> str:
    problems = [f"{it['title']}: {it['detail']}" for it in account["troubles"]]
    return " ".join(problems) or str(_STATUSES.get(account["status"], account["status"]))
