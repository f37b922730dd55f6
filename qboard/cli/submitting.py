"""What the commands that make an experiment share."""

from typing import Any

import click

import qboard
from qboard.cli import watching
from qboard.cli.session import FAILED
from qboard.cli.terminal import about_the_best, show, show_json, show_message


def _pairs(_context: object, _option: object, given: tuple[str, ...]) -> list[tuple[str, str]]:
    for text in given:
        if "=" not in text[1:]:
            raise click.BadParameter(f"{text!r} is not KEY=VALUE, such as params.lr=0.01.")
    return [(key.strip(), value) for key, _, value in (text.partition("=") for text in given)]


set_option = click.option(
    "--set",
    "pairs",
    metavar="KEY=VALUE",
    multiple=True,
    callback=_pairs,
    help="Change a value of the experiment file, as in params.lr=0.01. Repeatable.",
)
wait_option = click.option(
    "--wait", is_flag=True, help="Follow it to the end; exit 0 only if it succeeds."
)


def show_warnings(answer: dict[str, Any]) -> None:
    for warning in answer["warnings"]:
        show_message(f"Warning: {warning}")


def report(
    client: "qboard.Client", experiment: dict[str, Any], *, wait: bool, as_json: bool
) -> None:
    say = show_message if as_json else show
    say(f"Submitted experiment {experiment['id']}: {experiment['url']}")
    awaited = _awaited(client, experiment)
    if awaited:
        say("It starts after:")
    for it in awaited:
        say(f"  experiment {it['id']} ({it['name']}): {it['url']}")
    if wait:
        for it in awaited:
            show_message(f"Following experiment {it['id']} ({it['name']}).")
            watching.watch_until_finished(client, it)
        if awaited:
            show_message(f"Following experiment {experiment['id']} ({experiment['name']}).")
        experiment = watching.watch_until_finished(client, experiment)
    if as_json:
        show_json(experiment)
    elif wait:
        _show_outcome(experiment)
    if wait and experiment["state"] != "succeeded":
        raise click.exceptions.Exit(FAILED)


def _awaited(client: "qboard.Client", step: dict[str, Any]) -> list[dict[str, Any]]:
    """The unfinished experiments that come before it, the first one first."""
    if not step.get("parent") or (parent := client.experiment(step["parent"]))["finished"]:
        return []
    return [*_awaited(client, parent), parent]


def _show_outcome(experiment: dict[str, Any]) -> None:
    show(f"Experiment {experiment['id']}: {experiment['state']}.")
    if best := about_the_best(experiment):
        show(best)
