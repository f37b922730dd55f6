"""A local copy of runs as standard event files: one directory, with one file, for each source.

An index beside them says how much of each curve and of each file of records they hold. It is
saved after the data, and a file is cut back to its indexed size before it grows, so a copy that
was interrupted repeats nothing.
"""

import hashlib
import json
import re
import struct
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import asdict, dataclass, field
from pathlib import Path

import numpy as np
from tensorboard.compat.proto import event_pb2

from experiments.readers.events import FILE_HEADER, frame, scalar_events
from experiments.readers.points import POINT, Points
from qboard.connection import Connection
from qboard.errors import Invalid, PortalError
from qboard.json_type import Json

INDEX = ".qboard-logdir.json"

_SERIES_AT_ONCE = 100
_POINTS_AT_ONCE = 1_000_000
_BYTES_AT_ONCE = 8 * 2**20  # more than the longest record
_FRAMING = 16
# Tells a TensorBoard that has read the file before this one to forget it.
_START_OVER = frame(
    event_pb2.Event(session_log={"status": event_pb2.SessionLog.START}).SerializeToString()
)


class _SeriesRewritten(Exception):
    """A curve has changed before its end, as when a run is tried again."""


@dataclass
class _Copy:
    run: int
    version: int = 0  # TensorBoard reads a directory's files in the order of their names
    size: int = 0
    # By series: its count, and its last step and time
    curves: dict[str, list[float]] = field(default_factory=dict)
    records: dict[str, int] = field(default_factory=dict)


class EventFiles:
    def __init__(self, api: Connection, directory: Path, subject: str) -> None:
        """`subject` names what is copied, and must be the same at each call."""
        self.api, self.directory, self.subject = api, directory, subject
        directory.mkdir(parents=True, exist_ok=True)
        self.copies: dict[str, _Copy] = {}
        try:
            index = json.loads((directory / INDEX).read_bytes())
            held, copies = index["subject"], index["copies"]
            self.copies = {name: _Copy(**copy) for name, copy in copies.items()}
        except FileNotFoundError:
            return
        except (ValueError, KeyError, TypeError, AttributeError):
            raise Invalid(f"{directory / INDEX} is damaged. Choose another directory.") from None
        if held != subject:
            raise Invalid(f"{directory} holds {held}. Choose another directory.")
        if any({"", ".."} & set(name.split("/")) for name in self.copies):
            raise Invalid(f"{directory / INDEX} is damaged. Choose another directory.")

    def update(self, run: int, below: str = "") -> None:
        sources = self.api.get(f"runs/{run}/sources/")["sources"]
        named = {safe_path(below + source["name"]): source for source in sources}
        # A source is named after its host, which a later attempt may change.
        for name in [name for name, it in self.copies.items() if it.run == run]:
            if name not in named:
                self._file(name).unlink(missing_ok=True)
                del self.copies[name]
        for name, source in named.items():
            self.copies.setdefault(name, _Copy(run))
            try:
                self._append(name, source)
            except _SeriesRewritten:
                self._file(name).unlink(missing_ok=True)
                self.copies[name] = _Copy(run, self.copies[name].version + 1)
                self._append(name, source)

    def save(self) -> None:
        copies = {name: asdict(copy) for name, copy in self.copies.items()}
        draft = self.directory / f"{INDEX}.new"
        draft.write_text(json.dumps({"subject": self.subject, "copies": copies}))
        draft.replace(self.directory / INDEX)

    def _file(self, name: str) -> Path:
        return self.directory / name / f"events.out.tfevents.{self.copies[name].version:010}.qboard"

    def _append(self, name: str, source: Json) -> None:
        copy, path = self.copies[name], self._file(name)
        size = path.stat().st_size if path.exists() else 0
        if size < copy.size or copy.curves.keys() - {str(it["id"]) for it in source["curves"]}:
            raise _SeriesRewritten
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("ab") as file:
            if size > copy.size:
                file.truncate(copy.size)

            def write(data: bytes) -> None:
                file.write(data)
                file.flush()
                copy.size += len(data)

            if not copy.size:
                write(FILE_HEADER + (_START_OVER if copy.version else b""))
            for curve, points in self._new_points(copy, source["curves"]):
                write(scalar_events(curve["tag"], points))
                count = copy.curves.get(str(curve["id"]), [0])[0] + len(points)
                copy.curves[str(curve["id"])] = [count, *points[-1].tolist()[:2]]
            for records in source["records"]:
                while (offset := copy.records.get(str(records["id"]), 0)) < records["size"]:
                    data = self._whole_records(copy.run, records["id"], offset)
                    write(data)
                    copy.records[str(records["id"])] = offset + len(data)

    def _new_points(self, copy: _Copy, curves: list[Json]) -> Iterator[tuple[Json, Points]]:
        by_start = defaultdict(list)
        for curve in curves:
            held = copy.curves.get(str(curve["id"]))
            if held != [curve["count"], curve["last_step"], curve["last_time"]]:
                by_start[held[1] if held else None].append(curve)
        for start, group in by_start.items():
            query = {"points": 0} if start is None else {"points": 0, "from": start}
            for batch in _batches(group):
                found = self.api.get(f"runs/{copy.run}/metrics/", series=list(batch), **query)
                for series in found["series"]:
                    curve = batch[series["id"]]
                    points = _unwritten(series, curve, copy.curves.get(str(curve["id"])))
                    if len(points):
                        yield curve, points

    def _whole_records(self, run: int, file: int, offset: int) -> bytes:
        pieces = self.api.pieces(f"runs/{run}/records/{file}/", offset=offset, limit=_BYTES_AT_ONCE)
        data, end = b"".join(pieces), 0
        while end + _FRAMING <= len(data):
            after = end + _FRAMING + struct.unpack_from("<Q", data, end)[0]
            if after > len(data):
                break
            end = after
        if not end:
            raise PortalError(f"The portal has lost part of an event file of run {run}.")
        return data[:end]


def _batches(curves: list[Json]) -> Iterator[dict[int, Json]]:
    batch: dict[int, Json] = {}
    for curve in curves:
        batch[curve["id"]] = curve
        points = sum(it["count"] for it in batch.values())
        if len(batch) == _SERIES_AT_ONCE or points > _POINTS_AT_ONCE or curve is curves[-1]:
            yield batch
            batch = {}


def _unwritten(series: Json, curve: Json, held: list[float] | None) -> Points:
    """Of points fetched from the last step held, those up to the count that was listed."""
    points: Points = np.empty(len(series["steps"]), POINT)
    points["step"], points["time"] = series["steps"], series["times"]
    points["value"] = list(map(float, series["values"]))
    last_step: int = curve["last_step"]
    points = points[points["step"] <= last_step]
    if held is None:
        return points
    repeated: int = len(points) - (curve["count"] - int(held[0]))
    if not 0 < repeated <= len(points) or list(points[repeated - 1].tolist()[:2]) != held[1:]:
        raise _SeriesRewritten
    return points[repeated:]


def safe_path(name: str) -> str:
    """A relative path for a name that a run chose. Different names give different paths."""
    parts = name.split("/")
    if len(name.encode(errors="replace")) > 600:
        parts = [name]
    return "/".join(map(_safe_part, parts))


def _safe_part(part: str) -> str:
    # TensorBoard takes any path with "tfevents" in its last part for an event file.
    safe = re.sub(r"[^\w .,=+@()-]|^[. -]|[. ]$|(?<=tf)e(?=vents)", "_", part)
    if safe and safe == part and len(part.encode()) <= 200:
        return part
    digest = hashlib.sha256(part.encode(errors="replace")).hexdigest()
    return f"{safe[:45]}-{digest[:8]}"
