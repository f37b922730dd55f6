"""`qboard submit`: send an experiment file or a batch script, and its code, to a portal."""

import shlex
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import click

from qboard import Invalid
from qboard.cli.session import connected, json_option
from qboard.cli.submitting import report, set_option, show_warnings, wait_option
from qboard.cli.terminal import show, show_json, show_message


@click.command("submit")
@click.argument("file", type=click.Path(path_type=Path))
@click.argument("arguments", nargs=-1)
@click.option("--cluster", metavar="NAME", help="Where it runs. A batch script needs this.")
@set_option
@click.option("--dry-run", is_flag=True, help="Print the job script and the cost; submit nothing.")
@wait_option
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
        show_warnings(answer)
        if dry_run:
            (show_json if as_json else _show_preview)(answer)
        else:
            report(client, answer, wait=wait, as_json=as_json)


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
