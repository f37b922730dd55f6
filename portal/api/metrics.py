"""A run's curves, and the other records of its event files."""

from typing import Any

import numpy as np
import orjson
from django.http import Http404
from drf_spectacular.utils import extend_schema_field
from numpy.typing import NDArray
from rest_framework import serializers

from experiments.files import filestore
from experiments.metrics import records, scalars
from experiments.metrics.downsampling import downsample
from experiments.models import Run, Series
from experiments.queries import run_usage
from experiments.readers.points import Points, ordered
from portal.api.filters import MAX_INTEGER

_SERIES_FIELDS = ("id", "tag", "source", "node", "rank", "count")


@extend_schema_field({"oneOf": [{"type": "number"}, {"enum": ["nan", "inf", "-inf"]}]})
class NumberField(serializers.FloatField):
    """The renderer spells out the numbers that JSON lacks."""


class MetricsQuerySerializer(serializers.Serializer[Any]):
    tag = serializers.ListField(
        child=serializers.CharField(trim_whitespace=False, allow_blank=True), required=False
    )
    series = serializers.ListField(
        child=serializers.IntegerField(min_value=0, max_value=MAX_INTEGER), required=False
    )
    points = serializers.IntegerField(
        min_value=0, max_value=MAX_INTEGER, default=1000, help_text="For each series; 0 is all."
    )
    system = serializers.BooleanField(
        default=False, help_text="Add the `system/` series. A `tag` that names one does so too."
    )

    def get_fields(self) -> dict[str, Any]:
        return super().get_fields() | {  # `from` cannot be an attribute's name
            name: serializers.IntegerField(
                min_value=-MAX_INTEGER - 1, max_value=MAX_INTEGER, required=False
            )
            for name in ("from", "to")
        }


class SeriesSerializer(serializers.ModelSerializer[Series]):
    id = serializers.IntegerField(allow_null=True, help_text="Null for a `system/` series.")
    steps = serializers.ListField(child=serializers.IntegerField())
    times = serializers.ListField(child=serializers.FloatField())
    values = serializers.ListField(child=NumberField())

    class Meta:
        model = Series
        fields = [*_SERIES_FIELDS, "steps", "times", "values"]


class MetricsSerializer(serializers.Serializer[Any]):
    series = SeriesSerializer(many=True)


class CurveSerializer(serializers.Serializer[Any]):
    id = serializers.IntegerField()
    tag = serializers.CharField()
    count = serializers.IntegerField()
    last_step = serializers.IntegerField()
    last_time = serializers.FloatField()


class RecordsSerializer(serializers.Serializer[Any]):
    id = serializers.IntegerField()
    size = serializers.IntegerField()


class SourceSerializer(serializers.Serializer[Any]):
    name = serializers.CharField()
    curves = CurveSerializer(many=True)
    records = RecordsSerializer(many=True)


class ContentsSerializer(serializers.Serializer[Any]):
    sources = SourceSerializer(many=True)


class MetricLocationsSerializer(serializers.Serializer[Any]):
    folders = serializers.ListField(child=serializers.CharField())
    kinds = serializers.ListField(child=serializers.CharField(), help_text="Of file.")
    not_metrics = serializers.ListField(
        child=serializers.CharField(), help_text="Files that were opened, and hold no metrics."
    )


def as_json(run: Run, query: dict[str, Any]) -> bytes:
    """What MetricsSerializer describes, straight from the arrays: there may be millions."""
    many = scalars.shown([run]).order_by("tag", "rank", "source", "id")
    if tags := [tag for tag in query.get("tag", ()) if tag]:
        many = many.filter(tag__in=tags)
    if ids := query.get("series"):
        many = many.filter(pk__in=ids)
    found = [
        {name: getattr(series, name) for name in _SERIES_FIELDS} | _arrays(points)
        for series, points in scalars.read(
            many, query["points"], query.get("from"), query.get("to")
        )
    ]
    if query["system"] or any(tag.startswith(run_usage.TAG) for tag in tags):
        for it in run_usage.series(run, run.node_usage.all()):
            if not tags or it.tag in tags:
                about = None, it.tag, it.node, it.node, None, len(it.points)
                points = ordered(it.points, query.get("from"), query.get("to"))
                arrays = _arrays(downsample(points, query["points"]))
                found.append(dict(zip(_SERIES_FIELDS, about, strict=True)) | arrays)
    return orjson.dumps({"series": found}, option=orjson.OPT_SERIALIZE_NUMPY)


def _arrays(points: Points) -> dict[str, object]:
    return {
        "steps": np.ascontiguousarray(points["step"]),
        "times": _numbers(points["time"]),
        "values": _numbers(points["value"]),
    }


def _numbers(values: NDArray[np.float64]) -> object:
    nonfinite = np.flatnonzero(~np.isfinite(values))
    if not len(nonfinite):
        return np.ascontiguousarray(values)
    items: list[object] = values.tolist()
    for index in nonfinite.tolist():
        items[index] = str(items[index])
    return items


def contents(run: Run) -> dict[str, Any]:
    sources: dict[str, dict[str, Any]] = {}

    def source(name: str) -> dict[str, Any]:
        return sources.setdefault(name, {"name": name, "curves": [], "records": []})

    for series, tag in scalars.distinct_tags(scalars.shown([run])):
        source(series.source)["curves"].append(vars(series) | {"tag": tag})
    for _run, name, stream in records.shown([run]):
        source(name)["records"].append({"id": stream.pk, "size": stream.stored})
    return {"sources": sources.values()}


def read_records(run: Run, pk: int, offset: int, limit: int) -> bytes:
    for _run, _source, stream in records.shown([run]):
        if stream.pk == pk:
            return filestore.read(stream, offset, limit)
    raise Http404("This run has no such event file.")
