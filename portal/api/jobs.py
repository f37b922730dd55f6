"""/jobs/"""

from django.db.models import Prefetch, QuerySet
from rest_framework import serializers

from experiments.models import Attempt, Job
from portal.api.base import BaseViewSet
from portal.api.filters import JobFilter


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


class JobDetailSerializer(JobSerializer):
    answer = serializers.SerializerMethodField(
        help_text="What the scheduler last said, unread. Null but for the submitter and superusers."
    )

    class Meta(JobSerializer.Meta):
        fields = [*JobSerializer.Meta.fields, "sent_at", "checked_at", "answer"]

    def get_answer(self, job: Job) -> str | None:
        """It can list the variables of the submitter's login."""
        user = self.context["request"].user
        is_own = Job.objects.restrict(user, "operate").filter(pk=job.pk).exists()
        return job.answer if is_own or user.is_superuser else None


class JobViewSet(BaseViewSet[Job]):
    """Scheduler jobs, with their scripts."""

    filterset_class = JobFilter
    ordering_fields = ("id", "started_at", "ended_at", "node_seconds")

    def get_serializer_class(self) -> type[JobSerializer]:
        return JobSerializer if self.action == "list" else JobDetailSerializer

    def get_queryset(self) -> QuerySet[Job]:
        attempts = Prefetch("attempts", Attempt.objects.only("job", "run"))
        return Job.objects.restrict(self.user).defer("answer").prefetch_related(attempts)
