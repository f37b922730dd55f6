"""Each run of an MLflow database becomes a folder, `mlflow.db/ID/`, as in a file store."""

import hashlib
import json
import re
from collections import defaultdict
from collections.abc import Callable, Mapping

from experiments.readers import kinds
from experiments.readers.results.files import ResultFile
from experiments.readers.trackers.values import parse_json

EXPORTER = kinds.KINDS["mlflow_db"].exporter
EXPORT_SECONDS = 120

_STATUSES = {"RUNNING": 1, "FAILED": 4, "KILLED": 5}  # as a file store numbers them


def expand(
    listing: Mapping[str, ResultFile], export: Callable[[str], bytes | None]
) -> tuple[dict[str, ResultFile], dict[str, bytes]]:
    """The listing with the runs' files in place of each database, and those files' contents.

    `export` gives what the exporter prints with `--runs`. Where it fails, the database stays.
    """
    files, contents = dict(listing), {}
    for path, database in listing.items():
        kind = kinds.kind_of(path)
        if not (kind and kind.exporter) or (text := export(path)) is None:
            continue
        del files[path]
        for name, content, changed in _files_of_runs(text, database.changed):
            checksum = hashlib.sha256(content).hexdigest()[:16]
            files[f"{path}/{name}"] = ResultFile(len(content), changed, checksum)
            contents[f"{path}/{name}"] = content
    return files, contents


def _files_of_runs(text: bytes, latest: float) -> list[tuple[str, bytes, float]]:
    rows: dict[str, list[bytes]] = defaultdict(list)
    records: dict[str, tuple[str, int]] = {}
    times: dict[str, float] = defaultdict(float)
    for line in text.splitlines():
        match parse_json(line):
            case ["run", str(run), str(status), int(ms)] if re.fullmatch("[0-9a-f]{32}", run):
                records[run] = status, ms
            case [str(word), list(), str(run), *rest]:
                # A cursor of the run's own, so that its file does not change with other runs.
                row = [word, [len(rows[run]) + 1, 0], run, *rest]
                rows[run].append(f"{json.dumps(row)}\n".encode())
                if word == "metric" and rest and isinstance(rest[-1], int):
                    times[run] = max(times[run], rest[-1])
    found = []
    for run, (status, ms) in records.items():
        if run in rows:
            changed = min(max(ms, times[run], 0), latest * 1000) / 1000 or latest
            found.append((f"{run}/mlflow.db", b"".join(rows[run]), changed))
            found.append((f"{run}/meta.yaml", b"status: %d" % _STATUSES.get(status, 3), changed))
    return found
