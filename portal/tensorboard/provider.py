"""TensorBoard's DataProvider over the current selection. Its experiment ids are ignored."""

import re
from collections.abc import Iterable, Iterator
from typing import Any, TypeVar

import numpy as np
from tensorboard import errors
from tensorboard.data import provider

from experiments.metrics import records, scalars, tensors
from experiments.metrics.downsampling import downsample as thin
from experiments.metrics.records import RecordLocation, RecordSeries
from experiments.models import Series, Stream
from experiments.queries.run_usage import TAG as SYSTEM
from experiments.readers.points import Points
from portal.tensorboard import system
from portal.tensorboard.selection import current

T = TypeVar("T")
TaggedItems = Iterator[tuple[str, str, T]]  # with TensorBoard's run and tag
ByRunAndTag = dict[str, dict[str, Any]]
TaggedFiles = list[tuple[Stream, RecordSeries]]  # those of one run that have one tag
StepRecords = list[tuple[Stream, RecordLocation]]

MAX_POINTS = 200_000  # in one chart: with more than 200 curves, each is thinned further
MIN_POINTS = 20

_DECODERS = {records.HISTOGRAMS: tensors.histogram, records.TEXT: tensors.text}
_BLOB_KEY = re.compile(r"([0-9]{1,18})-([0-9]{1,18})-([0-9]{1,9})-([0-9]{1,9})")


class ScalarProvider(provider.DataProvider):  # type: ignore[misc]
    """The scalar half of a provider."""

    def curves(self, tag: str = "") -> TaggedItems[Series]:
        """All of them. With `tag`, others may be left out."""
        selection = current()
        many = scalars.shown_as(selection.runs, tag) if tag else selection.series
        for series, shown in scalars.distinct_tags(many):
            yield selection.name(series.run_id, series.source), shown, series

    def other_runs(self) -> Iterable[str]:
        return ()

    def list_runs(self, ctx: object = None, **_: object) -> list[Any]:
        selection = current()
        sources = scalars.shown(selection.runs).order_by().values_list("run", "source").distinct()
        names = {selection.name(*source) for source in sources} | selection.streams.keys()
        names.update(self.other_runs())
        # TensorBoard sorts by start time, and would put rank10 before rank2.
        ordered = sorted(names, key=lambda name: re.sub("[0-9]+", lambda n: n[0].zfill(20), name))
        return [provider.Run(name, name, place) for place, name in enumerate(ordered)]

    def list_scalars(
        self, ctx: object = None, *, plugin_name: str, run_tag_filter: Any = None, **_: object
    ) -> ByRunAndTag:
        return nest(
            (name, tag, provider.ScalarTimeSeries(**describe(series.last_step, series.last_time)))
            for name, tag, series in self._filtered_curves(plugin_name, run_tag_filter)
        )

    def read_scalars(
        self,
        ctx: object = None,
        *,
        plugin_name: str,
        downsample: int,
        run_tag_filter: Any = None,
        **_: object,
    ) -> ByRunAndTag:
        names = {
            it: (name, tag) for name, tag, it in self._filtered_curves(plugin_name, run_tag_filter)
        }
        limit = min(downsample, max(MAX_POINTS // max(len(names), 1), MIN_POINTS))
        return nest(
            (*names[series], [provider.ScalarDatum(*point) for point in points.tolist()])
            for series, points in scalars.read(names, limit)
        )

    def read_last_scalars(
        self, ctx: object = None, *, plugin_name: str, run_tag_filter: Any = None, **_: object
    ) -> ByRunAndTag:
        return nest(
            (name, tag, provider.ScalarDatum(series.last_step, series.last_time, series.last))
            for name, tag, series in self._filtered_curves(plugin_name, run_tag_filter)
        )

    def _filtered_curves(self, plugin: str, wanted: Any) -> TaggedItems[Series]:
        tags = list(getattr(wanted, "tags", None) or ())
        only = tags[0] if len(tags) == 1 else ""  # a chart asks for one
        for name, tag, series in self.curves(only) if plugin == "scalars" else ():
            if _matches_filter(wanted, "runs", name) and _matches_filter(wanted, "tags", tag):
                yield name, tag, series


class StoreProvider(ScalarProvider):
    def experiment_metadata(self, ctx: object = None, **_: object) -> Any:
        return provider.ExperimentMetadata(data_location=current().title)

    def other_runs(self) -> Iterable[str]:
        return system.names().values()

    def list_scalars(self, ctx: object = None, **query: Any) -> ByRunAndTag:
        found = super().list_scalars(ctx, **query)
        for name, tag, points in _system_curves(**query):
            about = provider.ScalarTimeSeries(**describe(*points[-1].item()[:2]))
            found.setdefault(name, {}).setdefault(tag, about)
        return found

    def read_scalars(self, ctx: object = None, **query: Any) -> ByRunAndTag:
        found = super().read_scalars(ctx, **query)
        for name, tag, points in _system_curves(**query):
            data = [provider.ScalarDatum(*it) for it in thin(points, query["downsample"]).tolist()]
            found.setdefault(name, {}).setdefault(tag, data)
        return found

    def list_plugins(self, ctx: object = None, **_: object) -> set[str]:
        # Scalars count before the first point too, or the page would stay on "No dashboards".
        plugins = {"scalars"}
        for streams in current().streams.values():
            plugins.update(
                it.plugin for each in streams for it in records.series_by_tag(each).values()
            )
        if any(run.params for run in current().runs):
            plugins.add("hparams")
        return plugins

    def list_tensors(self, ctx: object = None, **query: Any) -> ByRunAndTag:
        return nest(
            (name, tag, provider.TensorTimeSeries(**_describe_latest(files)))
            for name, tag, files in _summaries(**query)
        )

    def read_tensors(self, ctx: object = None, *, downsample: int, **query: Any) -> ByRunAndTag:
        return nest(
            (name, tag, list(_tensors(query["plugin_name"], _sample_steps(files, downsample))))
            for name, tag, files in _summaries(**query)
        )

    def list_blob_sequences(self, ctx: object = None, **query: Any) -> ByRunAndTag:
        found = []
        for name, tag, files in _summaries(**query):
            longest = max(2, *(record_series.longest for _stream, record_series in files))
            about = provider.BlobSequenceTimeSeries(max_length=longest, **_describe_latest(files))
            found.append((name, tag, about))
        return nest(found)

    def read_blob_sequences(
        self, ctx: object = None, *, downsample: int, **query: Any
    ) -> ByRunAndTag:
        return nest(
            (name, tag, [_blobs(*step) for step in _sample_steps(files, downsample)])
            for name, tag, files in _summaries(**query)
        )

    def read_blob(self, ctx: object = None, *, blob_key: str) -> bytes:
        if key := _BLOB_KEY.fullmatch(blob_key):
            pk, offset, position, item = map(int, key.groups())
            for stream in (it for each in current().streams.values() for it in each if it.pk == pk):
                tensor = records.tensor_at(stream, offset, position)
                if tensor is not None and item < len(tensor.string_val):
                    return bytes(tensor.string_val[item])
        raise errors.NotFoundError("These runs have no such image.")


def nest(found: Iterable[tuple[str, str, Any]]) -> ByRunAndTag:
    nested: ByRunAndTag = {}
    for name, tag, value in found:
        nested.setdefault(name, {})[tag] = value
    return nested


def describe(step: int, time: float, description: str = "", content: bytes = b"") -> dict[str, Any]:
    return {
        "max_step": step,
        "max_wall_time": time,
        "plugin_content": content,
        "description": description,
        "display_name": "",
    }


def _matches_filter(wanted: Any, part: str, name: str) -> bool:
    names = getattr(wanted, part, None)
    return names is None or name in names


def _system_curves(
    plugin_name: str, run_tag_filter: Any = None, **_: object
) -> TaggedItems[Points]:
    tags = getattr(run_tag_filter, "tags", None) or [SYSTEM]
    if plugin_name == "scalars" and any(tag.startswith(SYSTEM) for tag in tags):
        for name, tag, points in system.curves():
            if _matches_filter(run_tag_filter, "runs", name) and _matches_filter(
                run_tag_filter, "tags", tag
            ):
                yield name, tag, points


def _summaries(
    plugin_name: str, run_tag_filter: Any = None, **_: object
) -> TaggedItems[TaggedFiles]:
    for name, streams in current().streams.items():
        by_tag: dict[str, TaggedFiles] = {}
        for stream in streams if _matches_filter(run_tag_filter, "runs", name) else ():
            for tag, record_series in records.series_by_tag(stream, plugin_name).items():
                if _matches_filter(run_tag_filter, "tags", tag):
                    by_tag.setdefault(tag, []).append((stream, record_series))
        for tag, files in by_tag.items():
            yield name, tag, files


def _describe_latest(files: TaggedFiles) -> dict[str, Any]:
    _stream, record_series = files[-1]
    return describe(record_series.latest.step, record_series.latest.time, record_series.description)


def _sample_steps(files: TaggedFiles, limit: int) -> StepRecords:
    """Evenly chosen, with the last. As with curves, a later attempt wins an overlap."""
    steps: StepRecords = []
    for stream, record_series in files:
        places = record_series.places
        first = min(place.step for place in places)
        steps = [
            (earlier, place)
            for earlier, place in steps
            if earlier.attempt_id == stream.attempt_id or place.step < first
        ] + [(stream, place) for place in places]
    steps.sort(key=lambda step: step[1].step)
    chosen = np.linspace(len(steps) - 1, 0, min(limit, len(steps))).round().astype(int)
    return [steps[index] for index in chosen[::-1]]


def _tensors(plugin: str, steps: StepRecords) -> Iterator[Any]:
    for stream, place in steps:
        tensor = records.tensor_at(stream, place.offset, place.position)
        if tensor is not None and (array := _DECODERS[plugin](tensor)) is not None:
            yield provider.TensorDatum(place.step, place.time, array)


def _blobs(stream: Stream, place: RecordLocation) -> Any:
    key = f"{stream.pk}-{place.offset}-{place.position}"
    blobs = [provider.BlobReference(f"{key}-{item}") for item in range(place.length)]
    return provider.BlobSequenceDatum(place.step, place.time, blobs)
