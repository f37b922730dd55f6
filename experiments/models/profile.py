import zoneinfo
from functools import cache

from django.conf import settings
from django.db import models


@cache
def zone_names() -> frozenset[str]:
    return frozenset(zoneinfo.available_timezones() - {"localtime", "Factory"})


class Profile(models.Model):
    user = models.OneToOneField(settings.AUTH_USER_MODEL, models.CASCADE, related_name="profile")
    time_zone = models.CharField(max_length=64, blank=True)  # empty for the portal's

    def __str__(self) -> str:
        return f"profile of {self.user}"
