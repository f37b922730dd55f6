"""/clusters/, /accounts/ and /projects/: what an experiment file can name."""

from django.db.models import Prefetch, QuerySet
from rest_framework import serializers

from clusters.models import Account, Cluster, Environment, Queue
from experiments.api.base import Rows
from experiments.models import Membership, Project


class QueueSerializer(serializers.ModelSerializer[Queue]):
    class Meta:
        model = Queue
        fields = [
            *("name", "is_default", "min_nodes", "max_nodes", "min_walltime", "max_walltime"),
            *("default_walltime", "default_ranks_per_node", "max_cpus_per_node"),
            *("max_gpus_per_node", "max_memory_mb", "max_jobs"),
        ]


class EnvironmentSerializer(serializers.ModelSerializer[Environment]):
    class Meta:
        model = Environment
        fields = ["name", "is_default"]


class ClusterSerializer(serializers.ModelSerializer[Cluster]):
    queues = QueueSerializer(many=True)
    environments = EnvironmentSerializer(many=True)

    class Meta:
        model = Cluster
        fields = [
            *("id", "name", "description", "transport", "scheduler", "needs_allocation"),
            *("max_jobs", "paused", "maintenance", "queues", "environments"),
        ]


class AccountSerializer(serializers.ModelSerializer[Account]):
    cluster = serializers.CharField()
    workdir = serializers.CharField(source="work_path")

    class Meta:
        model = Account
        fields = [
            *("id", "cluster", "username", "allocation", "workdir"),
            *("public_key", "status", "problem"),
        ]


class MemberSerializer(serializers.ModelSerializer[Membership]):
    user = serializers.CharField()

    class Meta:
        model = Membership
        fields = ["user", "role"]


class ProjectSerializer(serializers.ModelSerializer[Project]):
    private = serializers.SerializerMethodField()
    members = MemberSerializer(source="memberships", many=True)

    class Meta:
        model = Project
        fields = ["id", "name", "private", "members"]

    def get_private(self, project: Project) -> bool:
        return project.private_to_id is not None


class Clusters(Rows[Cluster]):
    serializer_class = ClusterSerializer
    queryset = Cluster.objects.prefetch_related("queues", "environments")


class Accounts(Rows[Account]):
    serializer_class = AccountSerializer

    def get_queryset(self) -> QuerySet[Account]:
        return Account.objects.filter(user_id=self.user.pk).select_related("cluster")


class Projects(Rows[Project]):
    serializer_class = ProjectSerializer

    def get_queryset(self) -> QuerySet[Project]:
        members = Membership.objects.select_related("user").order_by("id")
        return Project.objects.restrict(self.user).prefetch_related(
            Prefetch("memberships", members)
        )
