from django.conf import settings
from django.db import models

from experiments.models.fields import ExactJSONField


class Template(models.Model):
    """A saved start for the form. One with no user is the admin's, for everyone."""

    user = models.ForeignKey(
        settings.AUTH_USER_MODEL, models.CASCADE, null=True, blank=True, related_name="templates"
    )
    name = models.CharField(max_length=200)
    document = ExactJSONField()

    def __str__(self) -> str:
        return self.name
