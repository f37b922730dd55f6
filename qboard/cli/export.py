"""`qboard export`: runs, groups or points, as CSV or JSON, or a table for a paper."""

from __future__ import annotations

import codecs
import json
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import click

import qboard
from qboard.cli.session import ID, RUN_STATES, connected
from qboard.cli.terminal import show

_BY_SUFFIX = {".md": "markdown", ".tex": "latex"}


@click.command("export")
@click.argument("pk", metavar="EXPERIMENT", type=ID)
@click.option("--points", is_flag=True, help="Every point of the curves, in place of the runs.")
@click.option("--groups", "table", flag_value="groups", help="A row for each group of runs.")
@click.option("--markdown", "table", flag_value="markdown", help="A table for a paper or a README.")
@click.option("--latex", "table", flag_value="latex", help="Likewise, as a LaTeX tabular.")
@click.option("--column", multiple=True, help="Of that table: params.NAME or metrics.TAG.")
@click.option("--metric", metavar="TAG", help="Only the points of this metric.")
@click.option("--state", type=click.Choice(RUN_STATES), multiple=True, help="Repeatable.")
@click.option("-q", "--search", help="Words and conditions, such as 'lr<0.01'.")
@click.option(
    "-o", "--output", type=click.Path(path_type=Path, dir_okay=False), help="A file to write."
)
@click.option("--json", "as_json", is_flag=True, help="A JSON list of runs, or of series.")
def command(
    pk: int,
    points: bool,
    table: str | None,
    column: tuple[str, ...],
    metric: str | None,
    state: tuple[str, ...],
    search: str | None,
    output: Path | None,
    as_json: bool,
) -> None:
    """Write an experiment's runs as CSV, best first, with their parameters and last metrics."""
    from qboard.outputs import save

    points, query = points or bool(metric), {"state": state, "q": search, "ordering": "best"}
    if not (table or points or as_json):
        table = _BY_SUFFIX.get(output.suffix.lower()) if output else None
    if table and (points or (as_json and table != "groups")):
        raise click.UsageError(f"--{table} does not go with --{'points' if points else 'json'}.")
    with connected() as client:
        client.experiment(pk)
        if as_json:
            runs = (client.groups if table else client.runs)(pk, limit=None, **query)
            pieces = _json_list(_series(client, runs, metric) if points else runs)
        else:
            route = f"experiments/{pk}/export/{'points/' * points}"
            pieces = client._api.pieces(route, tag=metric, table=table, column=column, **query)
        if output is None or str(output) == "-":
            for text in codecs.iterdecode(pieces, "utf-8-sig", "replace"):
                show(text.replace("\r", ""), nl=False)
        elif output.exists() and not output.is_file():  # a pipe or a device cannot be replaced
            with output.open("wb") as file:
                file.writelines(pieces)
        else:
            save(pieces, output.resolve())


def _series(
    client: qboard.Client, runs: list[dict[str, Any]], tag: str | None
) -> Iterator[dict[str, Any]]:
    for run in runs:
        for it in client.request("GET", f"runs/{run['id']}/metrics/", tag=tag, points=0)["series"]:
            yield {"run": run["id"], "label": run["label"]} | it


def _json_list(items: Iterable[object]) -> Iterator[bytes]:
    yield b"["
    for number, item in enumerate(items):
        yield (",\n" * bool(number) + json.dumps(item)).encode()
    yield b"]\n"
