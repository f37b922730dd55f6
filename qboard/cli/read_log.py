"""`qboard read-log`: what the portal would read from a log, a metrics file or a folder."""

from __future__ import annotations

import io
import json
import math
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO, NamedTuple, cast

import click

from clusters import text
from qboard.cli.terminal import show, show_message

if TYPE_CHECKING:
    from experiments.readers.local_files import LocalFile
    from experiments.readers.points import Reading

_TEXT_KINDS = ("log", "lines", "table", "trainer")


class _SourceReading(NamedTuple):
    reading: Reading
    source: str | None = None  # in a folder
    node: str | None = None  # that the file's path names


def _checked(
    _context: click.Context, _option: click.Parameter, texts: Sequence[str]
) -> Sequence[str]:
    for pattern in texts:
        from experiments.readers.patterns import check_pattern

        try:
            check_pattern(pattern)
        except ValueError as error:
            raise click.BadParameter(str(error)) from None
    return texts


@click.command("read-log")
@click.argument("file", type=click.Path(exists=True, allow_dash=True, path_type=Path))
@click.option("--json", "as_json", is_flag=True, help="Print every point, as JSON.")
@click.option(
    "--pattern",
    "patterns",
    multiple=True,
    callback=_checked,
    metavar="PATTERN",
    help="Also read printed lines like this one: 'T={step} E={energy}', or a regular expression"
    " with named groups.",
)
@click.option(
    "--kind",
    metavar="KIND",
    help="Read the file as this kind, whatever its name: log, table, lines ($QBOARD_METRICS)...",
)
def command(file: Path, as_json: bool, patterns: Sequence[str], kind: str | None) -> None:
    """Show the curves and the result that would be read from FILE (- is standard input).

    FILE is a printed log, an event file, a W&B run file, an MLflow file or database, a CSV or
    JSON-lines metrics file, a trainer_state.json, or a folder that holds such metrics files.
    """
    from experiments.readers import local_files
    from experiments.readers.kinds import KINDS, Origin

    if kind is not None and kind not in KINDS:
        raise click.BadParameter(f"{kind} is not one of {', '.join(KINDS)}.", param_hint="--kind")
    if file.is_dir():
        files = [it for it in local_files.files_in(file) if kind in (None, it.kind.name)]
        hint = "The folder has no metrics files with curves. For a printed log, name its file."
    else:
        chosen = KINDS[kind or "log"] if kind or patterns else local_files.kind_of_file(file)
        origin = chosen.origin(str(file.absolute()))
        if origin is None and chosen.name == "mlflow":
            raise click.BadParameter("The file is not in an MLflow store.", param_hint="--kind")
        files = [local_files.LocalFile(file, chosen, origin or Origin(""))]
        hint = f"It was read as {chosen.title}. For another kind of file, try --kind."
        if chosen.name == "log":
            hint = "For a format that is not known, try --pattern."
    readings = _readings(files, patterns, is_folder=file.is_dir())
    if as_json:
        _print_json(readings)
    else:
        _print_table(readings, hint)


def _readings(
    files: Sequence[LocalFile], patterns: Sequence[str], *, is_folder: bool
) -> Iterator[_SourceReading]:
    from experiments.readers.local_files import read_stream

    earlier: dict[object, dict[str, Any]] = {}  # by a tracker's run, which a later file resumes
    for file in files:
        kind, path, origin = file.kind, str(file.path.absolute()), file.origin
        resumes = kind.has_one_writer and origin.run_id and origin in earlier
        state = kind.resumed_state(earlier[origin]) if resumes else {}
        source = f"{origin.name} {origin.run_id}".strip() if is_folder else None
        node = (kind.origin(path) or origin).node
        label = f"{file.path}: " if is_folder else ""
        try:
            with _opened(file) as stream:
                for reading in read_stream(stream, kind, path, patterns, state):
                    earlier[origin] = reading.state
                    for warning in reading.warnings:
                        show_message(f"Warning: {label}{warning}")
                    yield _SourceReading(reading, source, node)
        except OSError as error:
            if not is_folder:
                raise click.BadParameter(str(error), param_hint="FILE") from None
            show_message(f"Warning: {error}")


def _opened(file: LocalFile) -> BinaryIO:
    if file.kind.exporter:
        return _exported(file)
    is_small = file.path.is_file() and file.path.stat().st_size <= text.MAX_FILE_BYTES
    if not is_small or file.kind.name not in _TEXT_KINDS:
        return cast("BinaryIO", click.open_file(str(file.path), "rb"))
    data = file.path.read_bytes()
    with suppress(ValueError):  # a log may hold any bytes
        data = text.from_bytes(data).encode()
    return io.BytesIO(data)


def _exported(file: LocalFile) -> BinaryIO:
    """A database is read by the program that reads it on a cluster."""
    from experiments import remote

    program = [sys.executable, "-I", "-c", remote.source(file.kind.exporter)]
    output = tempfile.TemporaryFile()  # noqa: SIM115
    done = subprocess.run(
        [*program, file.path.absolute()], stdout=output, stderr=subprocess.PIPE, check=False
    )
    if done.returncode:
        output.close()
        raise OSError(done.stderr.decode(errors="replace").strip())
    output.seek(0)
    return output


def _print_json(readings: Iterator[_SourceReading]) -> None:
    opening, separator, result = '{"points": [', "\n", None
    for reading, source, node in readings:
        result = reading.result
        for key, points in reading.points.items():
            whose = {"rank": key.rank, "node": key.node or node}
            if source is not None:
                whose["source"] = source
            rows = (
                json.dumps({"step": step, "tag": key.tag, "value": _plain(value), **whose})
                for step, _, value in points.tolist()
            )
            click.echo(opening + separator + ",\n".join(rows), nl=False)
            opening, separator = "", ",\n"
    click.echo(f'{opening}\n], "objective": {json.dumps(_plain(result))}}}')


def _plain(value: float | None) -> float | str | None:
    return value if value is None or math.isfinite(value) else str(value)


def _print_table(readings: Iterator[_SourceReading], hint: str) -> None:
    curves: dict[tuple[object, ...], tuple[int, int, int, float]] = {}
    result = None
    for reading, source, node in readings:
        result = reading.result
        for key, points in reading.points.items():
            curve = source, key.tag, key.node or node, key.rank
            count, first, *_ = curves.get(curve, (0, points["step"][0]))
            last, _, value = points[-1].item()
            curves[curve] = count + len(points), first, last, value
    rows = [
        (*curve, count, f"{first} to {last}", value)
        for curve, (count, first, last, value) in curves.items()
    ]
    headings = ("source", "tag", "node", "rank", "points", "steps", "last value")
    columns = [
        [heading, *("-" if cell is None else str(cell) for cell in cells)]
        for heading, *cells in zip(headings, *rows, strict=True)
        if heading == "rank" or any(cell is not None for cell in cells)
    ]
    if curves:
        widths = [max(map(len, column)) for column in columns]
        for row in zip(*columns, strict=True):
            show("  ".join(map(str.ljust, row, widths)).rstrip())
    else:
        show(f"No points found. {hint}")
    if result is not None:
        click.echo(f"result: {result}")
