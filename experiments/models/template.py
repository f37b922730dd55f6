from typing import ClassVar, Self

from django.conf import settings
from django.contrib.auth.models import AbstractBaseUser, AnonymousUser, User
from django.db import models
from django.urls import reverse

from experiments.models.experiment import Upload
from experiments.models.fields import DocumentField
from experiments.models.project import Action


class TemplateQuerySet(models.QuerySet["Template"]):
    def restrict(self, user: AbstractBaseUser | AnonymousUser, action: Action = "view") -> Self:
        """A user's templates hold their `env` values, so not even a superuser sees them."""
        if not isinstance(user, User) or not user.is_active:
            return self.none()
        if action == "view" or user.is_superuser:
            return self.filter(models.Q(user=user) | models.Q(user=None))
        return self.filter(user=user)


class Template(models.Model):
    """Saved values for the submit form. One with no user is shared with everyone by an admin."""

    user = models.ForeignKey(
        settings.AUTH_USER_MODEL, models.CASCADE, null=True, blank=True, related_name="templates"
    )
    name = models.CharField(max_length=200)
    description = models.CharField(max_length=300, blank=True)
    document = DocumentField()
    upload = models.ForeignKey(Upload, models.PROTECT, null=True, blank=True)  # the document's
    updated_at = models.DateTimeField(auto_now=True)

    objects: ClassVar[TemplateQuerySet] = TemplateQuerySet.as_manager()  # type: ignore[assignment]

    class Meta:
        ordering = ["name", "id"]
        constraints = [
            models.UniqueConstraint(fields=["user", "name"], name="one_template_name"),
            models.UniqueConstraint(
                fields=["name"], condition=models.Q(user=None), name="one_shared_template_name"
            ),
        ]

    def __str__(self) -> str:
        return self.name

    def get_absolute_url(self) -> str:
        return f"{reverse('submit')}?template={self.pk}"

    @property
    def shared(self) -> bool:
        return self.user_id is None
