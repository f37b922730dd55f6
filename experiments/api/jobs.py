"""/jobs/"""

from django.db.models import Prefetch, QuerySet
from rest_framework import serializers

from experiments.api.base import Rows
from experiments.api.filters import JobFilter
from experiments.models import Attempt, Job


class JobSerializer(serializers.ModelSerializer[Job]):
    name = serializers.CharField()
    runs = serializers.SerializerMethodField()

    class Meta:
        model = Job
        fields = [
            *("id", "experiment", "runs", "name", "scheduler_id", "phase", "state", "cause"),
            *("exit_code", "comment", "nodes", "cpus", "node_seconds"),
            *("created_at", "started_at", "ended_at", "script"),
        ]

    def get_runs(self, job: Job) -> list[int]:
        return sorted({attempt.run_id for attempt in job.attempts.all()})


class Jobs(Rows[Job]):
    serializer_class = JobSerializer
    filterset_class = JobFilter

    def get_queryset(self) -> QuerySet[Job]:
        attempts = Prefetch("attempts", Attempt.objects.only("job", "run"))
        return Job.objects.restrict(self.user).prefetch_related(attempts)
