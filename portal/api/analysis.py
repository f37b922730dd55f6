"""/experiments/{id}/analysis/ and /comparison/"""

from typing import Any

from django.http import HttpResponse
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from experiments.queries import changes, comparison, sweep
from portal import polling
from portal.api.base import validated
from portal.api.charts import BaseChartView, id_list
from portal.api.metrics import NumberField
from portal.api.runs import RunSerializer


class AnalysedRunSerializer(serializers.Serializer[Any]):
    id = serializers.IntegerField()
    label = serializers.CharField()  # type: ignore[assignment]
    state = serializers.CharField(help_text="Of a group: its mean, spread and count.")
    objective = NumberField(allow_null=True)
    failed = serializers.BooleanField(help_text="It has no objective to rank by.")
    seconds = serializers.FloatField(help_text="From the submission to the run's end.")


class VariedParameterSerializer(serializers.Serializer[Any]):
    name = serializers.CharField()
    scale = serializers.ChoiceField(["linear", "log", "category"])
    categories = serializers.ListField(child=serializers.CharField())
    values = serializers.ListField(
        child=serializers.FloatField(allow_null=True),
        help_text="For each of `runs`: the number, a place in `categories`, or null if inactive.",
    )


class EffectSerializer(serializers.Serializer[Any]):
    name = serializers.CharField()
    share = serializers.FloatField(help_text="Of the variance of the runs' ranks, from 0 to 1.")
    p_value = serializers.FloatField(help_text="Kruskal-Wallis, with Bonferroni's correction.")
    significant = serializers.BooleanField()
    runs = serializers.IntegerField()


class AxisTickSerializer(serializers.Serializer[Any]):
    height = serializers.FloatField()
    text = serializers.CharField()


class ParallelAxisSerializer(serializers.Serializer[Any]):
    name = serializers.CharField()
    ticks = AxisTickSerializer(many=True)
    heights = serializers.ListField(
        child=serializers.FloatField(),
        help_text="For each of `runs`, from 0 to 1. Below 0 if it has no value.",
    )


class AnalysisSerializer(serializers.Serializer[Any]):
    finished = serializers.BooleanField()
    metric = serializers.CharField(allow_null=True)
    goal = serializers.CharField()
    total = serializers.IntegerField()
    ended = serializers.IntegerField(help_text="Without the cancelled runs.")
    sampled = serializers.IntegerField(help_text="Of those, how many `importance` rests on.")
    runs = AnalysedRunSerializer(many=True, help_text="The sample, and the best runs.")
    best_so_far = AnalysedRunSerializer(many=True)
    best = serializers.IntegerField(allow_null=True, help_text="Its `id` among `runs`.")
    parameters = VariedParameterSerializer(many=True)
    more_parameters = serializers.BooleanField()
    importance = EffectSerializer(many=True)
    parallel = ParallelAxisSerializer(many=True, help_text="The objective's axis is the last.")
    grouped = serializers.BooleanField(
        help_text="Whether it is of groups' means. Each has the `id` of its best run."
    )
    min_runs = serializers.IntegerField(help_text="With fewer, `importance` is empty.")


class ComparisonQuerySerializer(serializers.Serializer[Any]):
    run = id_list("Runs of any experiments.")


class DifferenceSerializer(serializers.Serializer[Any]):
    name = serializers.CharField()
    values = serializers.ListField(child=serializers.CharField(allow_null=True))


class CodeDiffSerializer(serializers.Serializer[Any]):
    old = serializers.IntegerField(source="old.pk", help_text="The first run.")
    new = serializers.IntegerField(source="new.pk", help_text="The first with this other code.")
    diff = serializers.CharField(allow_null=True, help_text="As git writes it.")
    problem = serializers.CharField(help_text="Why `diff` is null.")


class ComparisonSerializer(serializers.Serializer[Any]):
    runs = RunSerializer(many=True)
    parameters = DifferenceSerializer(many=True)
    same_parameters = serializers.IntegerField()
    setup = DifferenceSerializer(many=True)
    recorded_settings = DifferenceSerializer(many=True, help_text="Those that trackers recorded.")
    same_recorded_settings = serializers.IntegerField()
    environment = DifferenceSerializer(many=True, help_text="Python, modules, image and GPUs.")
    packages = DifferenceSerializer(many=True, help_text="Null where it is not installed.")
    same_packages = serializers.IntegerField()
    code = CodeDiffSerializer(many=True, help_text="For each code that is not the first run's.")


class AnalysisView(BaseChartView):
    @extend_schema(operation_id="experiments_analysis", responses=AnalysisSerializer)
    def get(self, request: Request, pk: int) -> HttpResponse:
        """The best so far, the objective against each parameter, and which ones mattered."""
        experiment = self.experiment(pk)
        return polling.respond(
            request,
            changes.of_experiment(pk, curves=False),
            lambda: Response(AnalysisSerializer(sweep.analyse(experiment)).data),
        )


class ComparisonView(BaseChartView):
    @extend_schema(
        operation_id="comparison",
        parameters=[ComparisonQuerySerializer],
        responses=ComparisonSerializer,
    )
    def get(self, request: Request) -> Response:
        """The parameters, resources, command, code and packages in which runs differ."""
        runs = self.runs(validated(ComparisonQuerySerializer, request.query_params)["run"])
        found = comparison.compare(runs)
        return Response(ComparisonSerializer(found, context={"request": request}).data)
