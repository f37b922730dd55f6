"""`qboard download`: list a run's files on the cluster, and fetch them."""

from __future__ import annotations

import re
from fnmatch import fnmatchcase
from pathlib import Path

import click

import qboard
from qboard.cli import session
from qboard.cli.terminal import moment, show, show_json, show_message, show_table
from qboard.json_type import Json

_LONGEST_MATCH = 200


@click.command("download")
@click.argument("pk", metavar="RUN", type=session.ID)
@click.argument("patterns", metavar="[PATTERN]...", nargs=-1)
@click.option("--all", "everything", is_flag=True, help="Fetch every file.")
@click.option("--list", "only_list", is_flag=True, help="List what matches, and fetch nothing.")
@click.option(
    "-o",
    "--output",
    type=click.Path(path_type=Path, file_okay=False),
    help="The directory to write into.  [default: run-RUN]",
)
@session.experiment_option
@session.json_option
def command(
    pk: int,
    patterns: tuple[str, ...],
    everything: bool,
    only_list: bool,
    output: Path | None,
    experiment: bool,
    as_json: bool,
) -> None:
    """Fetch the files of a run that match a PATTERN. With none, list its files.

    A pattern is a path, a file's name or a folder, and may have * and ?.
    """
    with session.connected() as client:
        run = session.chosen_run(client, pk, of_experiment=experiment)["id"]
        files = (
            _matching(client, run, patterns) if patterns and not everything else client.files(run)
        )
        if only_list or not (patterns or everything):
            (show_json if as_json else _show_files)(files)
            return
        for link in (it for it in files if it["link"]):
            show_message(f"{link['path']} is left out: it is a link to {link['link']}.")
        only_links = bool(files) and all(it["link"] for it in files)
        files = [it for it in files if not it["link"]]
        for file in files:
            file |= _fetch(client, run, file, output or Path(f"run-{run}"))
            if file["error"]:
                show_message(file["error"])
            elif not as_json:
                show(file["saved"])
        if as_json:
            show_json(files)
    if only_links or any(file["error"] for file in files):
        raise click.exceptions.Exit(session.FAILED)


def _matching(client: qboard.Client, run: int, patterns: tuple[str, ...]) -> list[Json]:
    found: dict[str, Json] = {}
    for pattern in (it.rstrip("/") for it in patterns):
        # A listing is capped, so the cluster narrows it by what every match must hold.
        literal = max(re.split(r"[*?]|\[.*\]", pattern), key=len)[:_LONGEST_MATCH]
        files = [it for it in client.files(run, literal) if _matches(it["path"], pattern)]
        if not files:
            advice = f"`qboard download {run}` lists them."
            raise qboard.Invalid(f"No file of run {run} matches {pattern!r}. {advice}")
        found |= {it["path"]: it for it in files}
    return list(found.values())


def _matches(path: str, pattern: str) -> bool:
    around = f"/{path}/"
    return f"/{pattern}/" in around or fnmatchcase(around, f"*/{pattern}/*")


def _fetch(client: qboard.Client, run: int, file: Json, directory: Path) -> Json:
    """One file that fails does not hold up the others."""
    if not file["fetchable"]:
        return {"saved": None, "error": f"{file['path']} cannot be fetched: its name is not UTF-8."}
    try:
        return {"saved": str(client.download(run, file["path"], directory)), "error": None}
    except (qboard.Unavailable, qboard.Refused):
        raise
    except qboard.PortalError as error:
        return {"saved": None, "error": str(error)}
    except OSError as error:
        return {"saved": None, "error": session.cannot_write(error)}


def _show_files(files: list[Json]) -> None:
    from rich.filesize import decimal

    if files:
        rows = ([decimal(it["size"]), moment(it["modified"]), _name(it)] for it in files)
        show_table(["SIZE", "MODIFIED", "PATH"], rows)
    else:
        show_message("The run has no files.")


def _name(file: Json) -> str:
    return f"{file['path']} -> {file['link']}" if file["link"] else str(file["path"])
