"""`qboard submit`: send an experiment file or a batch script, and its code, to a portal."""

import shlex
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import click

from qboard import Invalid
from qboard.cli import watching
from qboard.cli.session import FAILED, connected, json_option
from qboard.cli.terminal import objective, settings, show, show_json, show_message


def _pairs(_context: object, _option: object, given: tuple[str, ...]) -> list[tuple[str, str]]:
    for text in given:
        if "=" not in text[1:]:
            raise click.BadParameter(f"{text!r} is not KEY=VALUE, such as params.lr=0.01.")
    return [(key.strip(), value) for key, _, value in (text.partition("=") for text in given)]


@click.command("submit")
@click.argument("file", type=click.Path(path_type=Path))
@click.argument("arguments", nargs=-1)
@click.option("--cluster", metavar="NAME", help="Where it runs. A batch script needs this.")
@click.option(
    "--set",
    "pairs",
    metavar="KEY=VALUE",
    multiple=True,
    callback=_pairs,
    help="Change a value of the file, as in params.lr=0.01. Repeatable.",
)
@click.option("--dry-run", is_flag=True, help="Print the job script and the cost; submit nothing.")
@click.option("--wait", is_flag=True, help="Follow it to the end; exit 0 only if it succeeds.")
@json_option
def command(
    file: Path,
    arguments: tuple[str, ...],
    cluster: str | None,
    pairs: list[tuple[str, str]],
    dry_run: bool,
    wait: bool,
    as_json: bool,
) -> None:
    """Submit an experiment file, or a batch script with its folder.

    ARGUMENTS go to the script. Put -- before them if one starts with a dash.
    """
    from qboard.documents import log, typed_value

    log.disabled = True  # the answer has the same warnings
    with connected() as client:
        overrides = {key: typed_value(key, value) for key, value in pairs}
        overrides |= {"cluster": cluster} if cluster else {}
        if arguments:
            words = (it if it == "{{args}}" else shlex.quote(it) for it in arguments)
            overrides["script_args"] = " ".join(words)
        with _naming(file):
            answer = (client.preview if dry_run else client.submit)(file, overrides)
        for warning in answer["warnings"]:
            show_message(f"Warning: {warning}")
        if dry_run:
            (show_json if as_json else _show_preview)(answer)
            return
        (show_message if as_json else show)(f"Submitted experiment {answer['id']}: {answer['url']}")
        if wait:
            answer = watching.watch_until_finished(client, answer)
        if as_json:
            show_json(answer)
        elif wait:
            _show_outcome(answer)
    if wait and answer["state"] != "succeeded":
        raise click.exceptions.Exit(FAILED)


@contextmanager
def _naming(file: Path) -> Iterator[None]:
    try:
        yield
    except Invalid as error:
        raise Invalid("\n".join(f"{file}: {line}" for line in str(error).splitlines())) from None


def _show_preview(preview: dict[str, Any]) -> None:
    show(preview["script"].removesuffix("\n"))
    runs, hours = preview["runs"], preview["node_hours"]
    cost = f"at most {hours:,.2f} node-hours" if hours else "with no walltime to bound the cost"
    show_message(f"{runs:,} run{'s' * (runs != 1)}, {cost}. Nothing was submitted.")


def _show_outcome(experiment: dict[str, Any]) -> None:
    show(f"Experiment {experiment['id']}: {experiment['state']}.")
    if best := experiment["best_run"]:
        about = [f"{best['id']} ({best['label']})", f"objective {objective(best)}"]
        show(f"Best run: {', '.join(filter(None, [*about, settings(best['params'])]))}")
