"""/templates/"""

from typing import Any

from django.db.models import QuerySet
from drf_spectacular.utils import extend_schema
from rest_framework import exceptions, parsers, serializers
from rest_framework.request import Request
from rest_framework.response import Response

from experiments.models import Template, variables
from experiments.services import saved_templates
from experiments.spec.limits import MAX_NAME
from portal.api.base import BaseViewSet, PageURLField, StrictSerializer, validated
from portal.users.authentication import is_read_only

_ADMINS_ONLY = "Only a superuser may make or change a template that is for everyone."


class TemplateSerializer(serializers.ModelSerializer[Template]):
    url = PageURLField()
    shared = serializers.BooleanField()

    class Meta:
        model = Template
        fields = ["id", "url", "name", "description", "shared", "updated_at"]


class TemplateDetailSerializer(TemplateSerializer):
    document = serializers.DictField()

    class Meta(TemplateSerializer.Meta):
        fields = [*TemplateSerializer.Meta.fields, "document"]

    def to_representation(self, instance: Template) -> Any:
        data = super().to_representation(instance)
        return variables.hidden(data) if is_read_only(self.context["request"]) else data


class TemplateChangeSerializer(StrictSerializer):
    name = serializers.CharField(max_length=MAX_NAME)
    description = serializers.CharField(
        max_length=saved_templates.MAX_DESCRIPTION, required=False, allow_blank=True
    )
    document = serializers.DictField(
        help_text="An experiment file, which may lack its name, cluster and command."
    )


class NewTemplateSerializer(TemplateChangeSerializer):
    shared = serializers.BooleanField(
        default=False, help_text="Everyone sees it, with its `env` values and its uploaded code."
    )


class TemplateViewSet(BaseViewSet[Template]):
    """Your own templates, and those that the admin provides."""

    parser_classes = [parsers.JSONParser]
    ordering_fields = ("id", "name", "updated_at")

    def get_queryset(self) -> QuerySet[Template]:
        rows = Template.objects.restrict(self.user)
        return rows.defer("document") if self.action == "list" else rows

    def get_serializer_class(self) -> type[TemplateSerializer]:
        return TemplateSerializer if self.action == "list" else TemplateDetailSerializer

    @extend_schema(request=NewTemplateSerializer, responses={201: TemplateDetailSerializer})
    def create(self, request: Request) -> Response:
        """Save a template."""
        given = validated(NewTemplateSerializer, request.data)
        is_shared = given.pop("shared")
        if is_shared and not self.user.is_superuser:
            raise exceptions.PermissionDenied(_ADMINS_ONLY)
        template = Template(user=None if is_shared else self.user, **given)
        saved_templates.save(template, self.user)
        return self.created(self.get_serializer(template).data)

    @extend_schema(request=TemplateChangeSerializer)
    def partial_update(self, request: Request, pk: str) -> Response:
        """Rename a template, or replace its document."""
        template = self._get_editable_template()
        given = validated(TemplateChangeSerializer, request.data, partial=True)
        for name, value in given.items():
            setattr(template, name, value)
        if "document" in given:
            saved_templates.save(template, self.user)
        else:
            saved_templates.rename(template, template.name, template.description)
        return Response(self.get_serializer(template).data)

    def destroy(self, request: Request, pk: str) -> Response:
        """Delete a template."""
        self._get_editable_template().delete()
        return Response(status=204)

    def _get_editable_template(self) -> Template:
        template = self.get_object()
        if not Template.objects.restrict(self.user, "edit").filter(pk=template.pk).exists():
            raise exceptions.PermissionDenied(_ADMINS_ONLY)
        return template
