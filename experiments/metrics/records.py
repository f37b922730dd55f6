"""Histograms, images and text. They stay in the file store; memory holds only where they are."""

import copy
import struct
import threading
from collections import OrderedDict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from tensorboard import data_compat

from experiments.files import filestore
from experiments.metrics.sources import stream_source
from experiments.models import Run, Stream
from experiments.readers.framing import MAX_RECORD_BYTES
from experiments.readers.points import MAX_TAG_LENGTH, MAX_TAGS
from experiments.readers.summaries import parse_event

HISTOGRAMS, IMAGES, TEXT = "histograms", "images", "text"

MAX_STEPS = 500  # of one tag in one file
MAX_INDEX_BYTES = 100 * 2**20  # in one process

_MAX_DESCRIPTION = 2000
_OVERHEAD = 500  # bytes that Python takes for a tag or a file
_PLACE = struct.Struct("<qdqii")
_HEADER, _FOOTER = 12, 4
_OLD_KINDS = {"histo": HISTOGRAMS, "image": IMAGES}


class RecordLocation(NamedTuple):
    step: int
    time: float
    offset: int  # of its record
    position: int  # among the record's values
    length: int  # of an image summary: width, height, then each image


@dataclass
class RecordSeries:
    """One tag of one file: evenly spaced steps, and always the latest."""

    plugin: str
    description: str
    longest: int = 0  # the greatest `length`
    _packed: bytes = b""
    _seen: int = 0
    _stride: int = 1

    @property
    def places(self) -> list[RecordLocation]:
        return list(map(RecordLocation._make, _PLACE.iter_unpack(self._packed)))

    @property
    def latest(self) -> RecordLocation:
        return RecordLocation._make(_PLACE.unpack(self._packed[-_PLACE.size :]))

    @property
    def weight(self) -> int:
        return len(self._packed) + len(self.description) + _OVERHEAD

    def add(self, place: RecordLocation) -> None:
        if (self._seen - 1) % self._stride:  # the last was kept only for being the latest
            self._packed = self._packed[: -_PLACE.size]
        if len(self._packed) == MAX_STEPS * _PLACE.size:
            self._packed = b"".join(_PLACE.pack(*kept) for kept in self.places[::2])
            self._stride *= 2
        self._packed += _PLACE.pack(*place)
        self._seen += 1
        self.longest = max(self.longest, place.length)


@dataclass
class _Index:
    tracks: dict[str, RecordSeries] = field(default_factory=dict)
    offset: int = 0
    weight: int = _OVERHEAD
    lock: threading.Lock = field(default_factory=threading.Lock)


_indexes: OrderedDict[Path, _Index] = OrderedDict()  # the least recently used first
_lock = threading.Lock()


def shown(runs: Iterable[Run]) -> Iterator[tuple[int, str, Stream]]:
    """The event files that have such records, each after its run's id and its source."""
    streams = Stream.objects.filter(
        attempt__run__in=[run.pk for run in runs if run.experiment.spec.tensorboard],
        kind=Stream.Kind.EVENTS,
        stored__gt=0,
    )
    light = streams.select_related("job", "attempt").defer("reader_state", "job__script")
    for stream in light.order_by("attempt_id", "id"):
        assert stream.attempt is not None
        yield stream.attempt.run_id, stream_source(stream), stream


def series_by_tag(stream: Stream, plugin: str | None = None) -> dict[str, RecordSeries]:
    """A copy of what the file holds, by tag. Only bytes that are new to this process are read."""
    path = filestore.location(stream)
    with _lock:
        index = _indexes.setdefault(path, _Index())
        _indexes.move_to_end(path)
    with index.lock:
        if index.offset < stream.stored:
            _catch_up(index, stream)
            _evict()
        return {
            tag: copy.copy(track)
            for tag, track in index.tracks.items()
            if plugin in (None, track.plugin)
        }


def tensor_at(stream: Stream, offset: int, position: int) -> Any:
    """The TensorProto of a summary, whichever generation of TensorFlow wrote it, or None."""
    _end, event = next(_events(stream, offset), (offset, None))
    if event is None or position >= len(event.summary.value):
        return None
    try:
        return data_compat.migrate_value(event.summary.value[position]).tensor
    except ValueError:  # a histogram with fewer edges than buckets
        return None


def _events(stream: Stream, offset: int) -> Iterator[tuple[int, Any]]:
    """Each event from `offset` on, with where it ends. Gathering verified the checksums."""
    with suppress(FileNotFoundError), filestore.location(stream).open("rb") as file:
        file.seek(min(offset, stream.stored))
        while len(header := file.read(_HEADER)) == _HEADER:
            size = struct.unpack_from("<Q", header)[0]
            offset += _HEADER + size + _FOOTER
            if size > MAX_RECORD_BYTES or offset > stream.stored:
                return
            yield offset, parse_event(file.read(size + _FOOTER)[:size])


def _catch_up(index: _Index, stream: Stream) -> None:
    for end, event in _events(stream, index.offset):
        for position, value in enumerate(event.summary.value if event else ()):
            if track := _track_of(index, value):
                length = 3 if value.HasField("image") else len(value.tensor.string_val)
                track.add(
                    RecordLocation(event.step, event.wall_time, index.offset, position, length)
                )
        index.offset = end
    index.weight = _OVERHEAD + sum(track.weight for track in index.tracks.values())


def _track_of(index: _Index, value: Any) -> RecordSeries | None:
    tag = (value.tag or value.node_name)[:MAX_TAG_LENGTH]
    # TensorFlow 1 names the plugin only with a tag's first value.
    plugin = _OLD_KINDS.get(value.WhichOneof("value"), value.metadata.plugin_data.plugin_name)
    if track := index.tracks.get(tag):
        return track if plugin in ("", track.plugin) else None
    if plugin not in (HISTOGRAMS, IMAGES, TEXT) or len(index.tracks) >= MAX_TAGS:
        return None
    description = value.metadata.summary_description[:_MAX_DESCRIPTION]
    return index.tracks.setdefault(tag, RecordSeries(plugin, description))


def _evict() -> None:
    with _lock:
        weight = sum(index.weight for index in _indexes.values())
        while weight > MAX_INDEX_BYTES and len(_indexes) > 1:
            weight -= _indexes.popitem(last=False)[1].weight
