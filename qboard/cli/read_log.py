"""`qboard read-log`: what the portal would read from a log."""

from __future__ import annotations

import json
import math
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any, BinaryIO

import click

from qboard.cli.terminal import show, show_message

if TYPE_CHECKING:
    from experiments.readers.points import Reading

_BLOCK = 2**20


def _checked(
    _context: click.Context, _option: click.Parameter, texts: Sequence[str]
) -> Sequence[str]:
    for text in texts:
        from experiments.readers.patterns import check_pattern

        try:
            check_pattern(text)
        except ValueError as error:
            raise click.BadParameter(str(error)) from None
    return texts


@click.command("read-log")
@click.argument("file", type=click.File("rb"))
@click.option("--json", "as_json", is_flag=True, help="Print every point, as JSON.")
@click.option(
    "--pattern",
    "patterns",
    multiple=True,
    callback=_checked,
    metavar="REGEX",
    help="Also read lines that match. Named groups are tags, and `step` is the step.",
)
def command(file: BinaryIO, as_json: bool, patterns: Sequence[str]) -> None:
    """Show the curves and the result that would be read from a log (- is standard input)."""
    (_print_json if as_json else _print_table)(_readings(file, patterns))


def _readings(file: BinaryIO, patterns: Sequence[str]) -> Iterator[Reading]:
    from experiments.readers import printed

    state: dict[str, Any] = {}
    left, final = b"", False
    while not final:
        block = file.read(_BLOCK)
        data, final = left + block, not block
        reading = printed.read(data, state, now=0.0, final=final, patterns=patterns)
        state, left = reading.state, data[reading.consumed :]
        for warning in reading.warnings:
            show_message(f"Warning: {warning}")
        yield reading


def _print_json(readings: Iterator[Reading]) -> None:
    click.echo('{"points": [', nl=False)
    separator, result = "\n", None
    for reading in readings:
        result = reading.result
        for key, points in reading.points.items():
            rows = (
                json.dumps({"step": step, "tag": key.tag, "value": _plain(value), "rank": key.rank})
                for step, _, value in points.tolist()
            )
            click.echo(separator + ",\n".join(rows), nl=False)
            separator = ",\n"
    click.echo(f'\n], "objective": {json.dumps(_plain(result))}}}')


def _plain(value: float | None) -> float | str | None:
    return value if value is None or math.isfinite(value) else str(value)


def _print_table(readings: Iterator[Reading]) -> None:
    curves: dict[tuple[str, int | None], tuple[int, int, int, float]] = {}
    result = None
    for reading in readings:
        result = reading.result
        for key, points in reading.points.items():
            count, first, *_ = curves.get((key.tag, key.rank), (0, points["step"][0]))
            last, _, value = points[-1].item()
            curves[key.tag, key.rank] = count + len(points), first, last, value
    rows = [("tag", "rank", "points", "steps", "last value")] + [
        (tag, "-" if rank is None else str(rank), str(count), f"{first} to {last}", str(value))
        for (tag, rank), (count, first, last, value) in curves.items()
    ]
    if curves:
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        for row in rows:
            show("  ".join(map(str.ljust, row, widths)).rstrip())
    else:
        click.echo("No points found. For a format that is not known, try --pattern.")
    if result is not None:
        click.echo(f"result: {result}")
