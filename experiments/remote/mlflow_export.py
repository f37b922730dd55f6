"""Print the new metrics and parameters of an MLflow SQLite database, without changing it.

Runs on the cluster, on Python 3.5 or later with the standard library alone. Each line is one of:

    ["metric", CURSOR, run id, name, value, step, milliseconds]
    ["param", CURSOR, run id, name, value]

CURSOR is [the last metric's row id, the last parameter's]. MLflow only appends to both tables.
With --runs, these come first, for the runs that are not deleted:

    ["run", run id, status, milliseconds of its end or else its start]
"""

import argparse
import json
import os
import sqlite3
import sys
from urllib.parse import quote

MYPY = False
if MYPY:  # early releases of 3.5 have an incomplete `typing`
    from typing import Any, Iterator, List, Tuple  # noqa: F401

# While a query runs, the training script cannot write. So each is short, and none is kept open.
BATCH = 5000
LOCK_WAIT_SECONDS = 5
TAIL_BYTES = 2**18  # more than the longest line

PARAMS = """
SELECT params.rowid, run_uuid, key, value FROM params JOIN runs USING (run_uuid)
WHERE params.rowid > ? AND max(coalesce(start_time, 0), coalesce(end_time, 0)) >= ?
ORDER BY params.rowid LIMIT ?
"""
RUNS = """
SELECT run_uuid, status, coalesce(end_time, start_time, 0) FROM runs
WHERE lifecycle_stage IS NOT 'deleted'
"""
METRICS = """
SELECT rowid, run_uuid, key, value, step, timestamp, is_nan FROM metrics
WHERE rowid > ? AND timestamp >= ? ORDER BY rowid LIMIT ?
"""


def rows_after(database, query, last, since):
    # type: (sqlite3.Connection, str, int, int) -> Iterator[Any]
    while True:
        rows = database.execute(query, (last, since, BATCH)).fetchall()
        yield from rows
        if len(rows) < BATCH:
            return
        last = rows[-1][0]


def export(database, cursor, since):
    # type: (sqlite3.Connection, List[int], int) -> Iterator[List[Any]]
    last_metric, last_param = cursor
    for row, run, name, text in rows_after(database, PARAMS, last_param, since):
        last_param = row
        yield ["param", [last_metric, row], run, name, text]
    for row, run, name, value, step, time, is_nan in rows_after(
        database, METRICS, last_metric, since
    ):
        number = float("nan") if is_nan else value
        yield ["metric", [row, last_param], run, name, number, step, time]


def end_of(path):
    # type: (str) -> Tuple[List[int], bool]
    """The cursor of the last whole line of earlier output, and whether a cut line follows it."""
    try:
        with open(path, "rb") as file:
            file.seek(max(os.path.getsize(path) - TAIL_BYTES, 0))
            lines = file.read().decode("ascii", "replace").split("\n")
    except FileNotFoundError:
        return [0, 0], False
    for line in reversed(lines):
        try:
            return json.loads(line)[1], bool(lines[-1])
        except (ValueError, LookupError, TypeError):
            continue
    return [0, 0], bool(lines[-1])


def is_closed_wal(path):
    # type: (str) -> bool
    """Even reading such a database would leave -wal and -shm files beside it."""
    with open(path, "rb") as file:
        return file.read(19)[18:] == b"\2" and not os.path.exists(path + "-wal")


def main():
    # type: () -> None
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("database")
    parser.add_argument("--since", type=float, default=0, help="epoch seconds: skip older rows")
    parser.add_argument("--runs", action="store_true")
    start = parser.add_mutually_exclusive_group()
    start.add_argument("--after", type=int, nargs=2, default=[0, 0], help="a cursor")
    start.add_argument("--after-file", help="earlier output, to which this is being appended")
    options = parser.parse_args()
    cursor, is_cut = end_of(options.after_file) if options.after_file else (options.after, False)
    if is_cut:
        print()
    uri = "file:" + quote(os.fsencode(os.path.abspath(options.database))) + "?mode=ro"
    try:
        uri += "&immutable=1" * is_closed_wal(options.database)
        database = sqlite3.connect(uri, timeout=LOCK_WAIT_SECONDS, uri=True)
        database.text_factory = lambda data: data.decode("utf-8", "replace")
        for row in database.execute(RUNS).fetchall() if options.runs else ():
            print(json.dumps(["run", *row]))
        for line in export(database, cursor, int(options.since * 1000)):
            print(json.dumps(line, separators=(",", ":")))
    except (sqlite3.Error, OSError) as error:
        sys.exit("Cannot read " + options.database + ": " + str(error))


if __name__ == "__main__":
    main()
