"""`qboard import-candle`: turn CANDLE's settings files into an experiment file."""

import os
import textwrap
from pathlib import Path

import click

from qboard.cli.terminal import show_message

_FILE = click.Path(dir_okay=False, path_type=Path)


@click.command("import-candle")
@click.argument("files", nargs=-1, required=True, type=_FILE)
@click.option("--cluster", default="local", show_default=True, help="The cluster to run on.")
@click.option("--plan", type=_FILE, help="The unrolled parameter file, for a UPF workflow.")
@click.option("--set", "given", multiple=True, metavar="NAME=VALUE", help="As if exported.")
@click.option("-o", "--output", type=_FILE, help="A new file to write, instead of printing.")
def command(
    files: tuple[Path, ...],
    cluster: str,
    plan: Path | None,
    given: tuple[str, ...],
    output: Path | None,
) -> None:
    """Turn cfg-sys-*.sh and cfg-prm-*.sh into an experiment file, without running them.

    The environment overrides the files' defaults, as it does under CANDLE.
    """
    from clusters.yaml_writer import dump
    from experiments.spec import SpecError
    from experiments.spec.candle.conversion import convert

    if not all("=" in setting for setting in given):
        raise click.BadParameter("write it as NAME=VALUE.", param_hint="--set")
    environment = dict(os.environ) | dict(setting.split("=", 1) for setting in given)
    if plan:
        environment["UPF"] = str(plan)
    beside = output.parent if output else Path()
    try:
        conversion = convert(files, environment, cluster=cluster, beside=beside)
    except SpecError as error:
        raise click.UsageError(str(error)) from None
    text = dump(conversion.document)
    notes = conversion.notes + _remaining_problems(text, beside)
    text = "".join(f"{_comment(note)}\n" for note in notes) + text
    if output:
        _create(output, text)
    else:
        click.echo(text, nl=False)
    for note in notes:
        show_message(f"Note: {note}")


def _remaining_problems(text: str, beside: Path) -> list[str]:
    from experiments.spec import SpecError, loads, parse
    from experiments.spec.documents import with_files

    try:
        parse(with_files(loads(text), beside))
    except SpecError as error:
        return [f"Correct before submitting: {problem}" for problem in error.problems]
    return []


def _comment(note: str) -> str:
    printable = "".join(character if character.isprintable() else " " for character in note)
    return textwrap.fill(printable, 100, initial_indent="# ", subsequent_indent="#   ")


def _create(path: Path, text: str) -> None:
    try:
        with path.open("x", encoding="utf-8") as file:
            file.write(text)
    except OSError as error:
        raise click.UsageError(f"cannot create {path}: {error.strerror}") from None
