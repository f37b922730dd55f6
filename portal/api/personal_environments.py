"""/personal-environments/: the software that a user has described for themselves."""

from django.db import IntegrityError
from django.db.models import QuerySet
from django_filters import rest_framework as filters
from rest_framework import mixins, serializers
from rest_framework.request import Request
from rest_framework.response import Response

from clusters.models import PersonalEnvironment
from clusters.presets.document import fields_of
from clusters.sites import environments
from portal.api.base import BaseViewSet
from portal.api.errors import Conflict
from portal.api.site_config import ConfigSerializer
from portal.users.account_forms import without_credentials


class PersonalEnvironmentSerializer(ConfigSerializer[PersonalEnvironment]):
    cluster = serializers.CharField(source="account.cluster", help_text="Its name.")

    class Meta:
        model = PersonalEnvironment
        fields = ["id", "cluster", *fields_of(PersonalEnvironment)]

    def validate_setup(self, setup: str) -> str:
        return without_credentials(setup)


class PersonalEnvironmentFilter(filters.FilterSet):  # type: ignore[misc]
    cluster = filters.CharFilter("account__cluster__name")
    name = filters.CharFilter()


class PersonalEnvironmentViewSet(mixins.DestroyModelMixin, BaseViewSet[PersonalEnvironment]):
    """Your own environments. Nobody else reaches them, not even a superuser."""

    serializer_class = PersonalEnvironmentSerializer
    filterset_class = PersonalEnvironmentFilter
    ordering_fields = ("id", "name")

    def get_queryset(self) -> QuerySet[PersonalEnvironment]:
        own = PersonalEnvironment.objects.filter(account__user_id=self.user.pk)
        return own.select_related("account__cluster")

    def create(self, request: Request) -> Response:
        """Add one on a cluster where you have an account. `environment:` can then name it."""
        environment = PersonalEnvironment()
        self._store(environment, partial=False)
        return self.created(self.get_serializer(environment).data)

    def partial_update(self, request: Request, pk: str) -> Response:
        """Change it. Experiments that were already submitted keep what it was."""
        self._store(self.get_object(), partial=True)
        return self.retrieve(request)

    def _store(self, environment: PersonalEnvironment, *, partial: bool) -> None:
        given = self.get_serializer(data=self.request.data, partial=partial)
        given.is_valid(raise_exception=True)
        fields = dict(given.validated_data)
        if "account" in fields:
            name = fields["account"]["cluster"]
            fields["account"] = self.user.accounts.filter(cluster__name=name).first()
            if fields["account"] is None:
                raise serializers.ValidationError({"cluster": f"You have no account on {name}."})
        for field, value in fields.items():
            setattr(environment, field, value)
        try:
            environments.save_personal(environment)
        except IntegrityError:
            raise Conflict("Another request has just taken this name.") from None
