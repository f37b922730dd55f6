"""/projects/ and their members."""

from django.db.models import Prefetch, QuerySet
from drf_spectacular.utils import OpenApiParameter, extend_schema
from rest_framework import serializers
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from experiments.models import Membership, Project, Role
from experiments.queries import usage
from experiments.services import projects
from portal.api.base import BaseViewSet, PageURLField, StrictSerializer, validated

_USER = OpenApiParameter("user", str, OpenApiParameter.PATH, description="A member's user name.")


class MemberSerializer(StrictSerializer):
    user = serializers.CharField(max_length=150)
    role = serializers.ChoiceField(Role.choices)


class MemberRoleSerializer(StrictSerializer):
    role = serializers.ChoiceField(Role.choices)


class ProjectSerializer(serializers.ModelSerializer[Project]):
    url = PageURLField()
    description = serializers.CharField(allow_blank=True)
    private = serializers.BooleanField(source="is_private")
    role = serializers.ChoiceField(Role.choices)
    members = MemberSerializer(source="memberships", many=True)
    experiment_count = serializers.IntegerField()
    node_hours = serializers.FloatField(help_text="Deleted experiments still count.")

    class Meta:
        model = Project
        fields = [
            *("id", "url", "name", "description", "private", "role", "members"),
            *("experiment_count", "node_hours"),
        ]


class ProjectChangeSerializer(StrictSerializer):
    name = serializers.CharField(max_length=projects.MAX_NAME)
    description = serializers.CharField(
        max_length=projects.MAX_DESCRIPTION, allow_blank=True, required=False
    )


class ProjectViewSet(BaseViewSet[Project]):
    serializer_class = ProjectSerializer
    ordering_fields = ("id", "name", "experiment_count", "node_hours")

    def get_queryset(self) -> QuerySet[Project]:
        members = Membership.objects.select_related("user").order_by("id")
        return usage.overview(self.user).prefetch_related(Prefetch("memberships", members))

    @extend_schema(request=ProjectChangeSerializer, responses={201: ProjectSerializer})
    def create(self, request: Request) -> Response:
        """Make a project, with you as its owner."""
        made = projects.create(self.user, **validated(ProjectChangeSerializer, request.data))
        return self.created(self.get_serializer(self.get_queryset().get(pk=made.pk)).data)

    @extend_schema(request=ProjectChangeSerializer)
    def partial_update(self, request: Request, pk: str) -> Response:
        """Rename or describe it. For its owners."""
        project, given = (
            self._get_owned_project(),
            ProjectChangeSerializer(data=request.data, partial=True),
        )
        given.is_valid(raise_exception=True)
        projects.change(project, self.user, **given.validated_data)
        return self.retrieve(request)

    def destroy(self, request: Request, pk: str) -> Response:
        """Delete a project that holds no experiments. For its owners."""
        projects.delete(self.get_object(), self.user)
        return Response(status=204)

    @extend_schema(request=MemberSerializer, responses={201: MemberSerializer})
    @action(["POST"], detail=True)
    def members(self, request: Request, pk: str) -> Response:
        """Add a member. For the project's owners."""
        project, given = self._get_owned_project(), validated(MemberSerializer, request.data)
        added = projects.add_member(project, self.user, given["user"], given["role"])
        return Response(MemberSerializer(added).data, 201)

    @extend_schema(parameters=[_USER], request=MemberRoleSerializer, responses=MemberSerializer)
    @action(["PATCH"], detail=True, url_path="members/(?P<user>[^/]+)")
    def member(self, request: Request, pk: str, user: str) -> Response:
        """Change a member's role. For the project's owners, of whom one must remain."""
        project, given = self._get_owned_project(), validated(MemberRoleSerializer, request.data)
        changed = projects.set_role(project, self.user, user, given["role"])
        return Response(MemberSerializer(changed).data)

    @extend_schema(parameters=[_USER], responses={204: None})
    @member.mapping.delete
    def remove_member(self, request: Request, pk: str, user: str) -> Response:
        """Remove a member, as an owner, or leave. The last owner cannot go."""
        projects.remove_member(self.get_object(), self.user, user)
        return Response(status=204)

    def _get_owned_project(self) -> Project:
        project = self.get_object()
        projects.require_owner(project, self.user)
        return project
