"""/runs/{id}/usage/: what a run used on each node, against what it asked for."""

from typing import Any

from django.http import HttpResponse
from drf_spectacular.utils import extend_schema, extend_schema_field
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from experiments.metrics import scalars
from experiments.models import Run
from experiments.models.usage import NodeUsage
from experiments.queries import changes, charts, right_sizing, run_usage
from experiments.readers.points import Points
from portal import polling
from portal.api.base import validated
from portal.api.charts import BaseChartView
from portal.api.metrics import NumberField

MAX_LOSS_LINES = 8


class RunUsageQuerySerializer(serializers.Serializer[Any]):
    node = serializers.ListField(
        child=serializers.CharField(), required=False, help_text="Only these nodes' series."
    )
    brief = serializers.BooleanField(
        default=False,
        help_text="`nodes` and `gpus` only where there are series; no findings or suggestion.",
    )
    series = serializers.BooleanField(default=True, help_text="False leaves them all out.")
    loss = serializers.BooleanField(
        default=False, help_text="Add the run's first chart to them, timed by the same clock."
    )


class UsageTotalsSerializer(serializers.Serializer[Any]):
    """Over all attempts and nodes. Null where nothing was measured."""

    cpu_seconds = serializers.FloatField(allow_null=True)
    cpu_percent = serializers.FloatField(allow_null=True, help_text="Of the CPUs asked for.")
    peak_memory_bytes = serializers.IntegerField(allow_null=True, help_text="The highest node's.")
    gpu_percent = serializers.FloatField(allow_null=True, help_text="The mean utilisation.")
    peak_gpu_memory_bytes = serializers.IntegerField(allow_null=True)


@extend_schema_field(UsageTotalsSerializer)
class UsageTotalsField(serializers.Field[Run, Any, Any, Any]):
    """For a list of runs, in one query."""

    def __init__(self) -> None:
        super().__init__(source="*", read_only=True)
        self.known: dict[int, dict[str, float | None]] = {}

    def to_representation(self, run: Run) -> dict[str, float | None]:
        if run.pk not in self.known:
            listed = self.root.instance if isinstance(self.root.instance, list) else []
            runs = (getattr(it, "best_run", it) for it in listed)  # they may be experiments
            self.known = run_usage.totals({run.pk, *(it.pk for it in runs if it)})
        return self.known[run.pk]


class ResourceRequestSerializer(serializers.Serializer[Any]):
    nodes = serializers.IntegerField()
    ranks_per_node = serializers.IntegerField()
    cpus_per_rank = serializers.IntegerField()
    cpus_per_node = serializers.IntegerField()
    gpus_per_node = serializers.IntegerField()
    memory_bytes = serializers.IntegerField(allow_null=True, help_text="For each node.")
    walltime_seconds = serializers.IntegerField(allow_null=True)


class NodeUsageSerializer(serializers.Serializer[Any]):
    node = serializers.CharField()
    attempt = serializers.IntegerField()
    seconds = serializers.FloatField()
    cpu_seconds = serializers.FloatField()
    peak_memory_bytes = serializers.IntegerField(allow_null=True)
    disk_read_bytes = serializers.IntegerField()
    disk_written_bytes = serializers.IntegerField()
    network_received_bytes = serializers.IntegerField(help_text="The whole node's.")
    network_sent_bytes = serializers.IntegerField(help_text="The whole node's.")


class GpuUsageSerializer(serializers.Serializer[Any]):
    node = serializers.CharField()
    attempt = serializers.IntegerField()
    index = serializers.CharField(help_text="The tool's; GPU.DEVICE for a MIG instance.")
    uuid = serializers.CharField(allow_null=True)
    name = serializers.CharField()
    utilization_percent = serializers.FloatField(allow_null=True, help_text="The mean.")
    peak_memory_bytes = serializers.IntegerField(allow_null=True)
    total_memory_bytes = serializers.IntegerField(allow_null=True)
    power_watts = serializers.FloatField(allow_null=True, help_text="The mean.")


class UsageSeriesSerializer(serializers.Serializer[Any]):
    tag = serializers.CharField()
    node = serializers.CharField()
    times = serializers.ListField(child=serializers.FloatField())
    values = serializers.ListField(child=NumberField())


class UsageFindingSerializer(serializers.Serializer[Any]):
    code = serializers.CharField()
    title = serializers.CharField()
    evidence = serializers.CharField()
    advice = serializers.CharField()


class SuggestionSerializer(serializers.Serializer[Any]):
    resources = serializers.DictField(help_text="For the experiment file.")
    reasons = serializers.DictField(child=serializers.CharField())


class RunUsageSerializer(UsageTotalsSerializer):
    finished = serializers.BooleanField()
    started_at = serializers.FloatField(allow_null=True, help_text="As the series' times count.")
    request = ResourceRequestSerializer(allow_null=True)
    hosts = serializers.ListField(child=serializers.CharField(), help_text="All sampled nodes.")
    nodes = NodeUsageSerializer(many=True, help_text="Those that were sampled.")
    gpus = GpuUsageSerializer(many=True)
    series = UsageSeriesSerializer(many=True)
    findings = UsageFindingSerializer(many=True)
    suggestion = SuggestionSerializer(allow_null=True, help_text="What to ask for next time.")


class RunUsageView(BaseChartView):
    @extend_schema(parameters=[RunUsageQuerySerializer], responses=RunUsageSerializer)
    def get(self, request: Request, pk: int) -> HttpResponse:
        """What the run used on each node, against what it asked for."""
        run, asked = self.run(pk), validated(RunUsageQuerySerializer, request.query_params)
        return polling.respond(request, changes.of_runs([pk]), lambda: Response(_usage(run, asked)))


def _usage(run: Run, asked: dict[str, Any]) -> dict[str, Any]:
    rows, nodes = (
        run.node_usage.order_by("attempt", "host").prefetch_related("attempt"),
        asked.get("node"),
    )
    drawn = list(rows.filter(host__in=nodes) if nodes else rows) if asked["series"] else []
    series = [_series(it.tag, it.node, it.points) for it in run_usage.series(run, drawn)]
    listed, findings, suggestion = drawn, [], None
    if not asked["brief"]:
        listed, suggestion = list(rows), right_sizing.suggest(run.experiment, [run.pk])
        findings = run_usage.findings(run, attempt) if (attempt := run.attempts.last()) else []
    return run_usage.totals([run.pk])[run.pk] | {
        "finished": run.finished,
        "started_at": run.started_at and run.started_at.timestamp(),
        "request": run_usage.request(run),
        "hosts": list(dict.fromkeys(rows.prefetch_related(None).values_list("host", flat=True))),
        "nodes": [_node(row) for row in listed],
        "gpus": [gpu for row in listed for gpu in _gpus(row)],
        "series": [*(_loss(run) if asked["loss"] else ()), *series],
        "findings": UsageFindingSerializer(findings, many=True).data,
        "suggestion": suggestion and vars(suggestion),
    }


def _series(tag: str, node: str, points: Points, shift: float = 0) -> dict[str, Any]:
    times, values = (points["time"] + shift).tolist(), points["value"].tolist()
    return {"tag": tag, "node": node, "times": times, "values": values}


def _loss(run: Run) -> list[dict[str, Any]]:
    """Printed points are timed by the portal as it reads them, and all others on the cluster."""
    tags = [chart.tag for chart in charts.charts([run])[:1]]
    many = scalars.shown([run]).filter(tag__in=tags).order_by("rank", "id")[:MAX_LOSS_LINES]
    offset = run.clock_offset.total_seconds()
    return [
        _series(it.tag, it.source, points, offset * (it.kind == "printed"))
        for it, points in scalars.read(many, 500)
    ]


def _node(row: NodeUsage) -> dict[str, Any]:
    names = ("disk_read", "disk_written", "network_received", "network_sent")
    return {
        "node": row.host,
        "attempt": row.attempt.number,
        "seconds": round(row.seconds, 3),
        "cpu_seconds": round(row.cpu_seconds, 3),
        "peak_memory_bytes": row.peak_memory_bytes,
    } | {f"{name}_bytes": int(it) for name, it in zip(names, row.record.totals[1:], strict=True)}


def _gpus(row: NodeUsage) -> list[dict[str, Any]]:
    return [
        {
            "node": row.host,
            "attempt": row.attempt.number,
            "index": key,
            "uuid": gpu.uuid,
            "name": gpu.name,
            "utilization_percent": (overall := gpu.overall).percent,
            "peak_memory_bytes": overall.memory,
            "total_memory_bytes": gpu.total_memory,
            "power_watts": overall.watts,
        }
        for key, gpu in sorted(row.record.gpus.items(), key=lambda it: float(it[0]))
    ]
