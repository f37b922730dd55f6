"""A user's own name, address and time zone."""

from collections.abc import Mapping

from django.contrib.auth.models import User
from django.db import transaction

from clusters.text import nearest
from experiments.models import Profile
from experiments.models.profile import zone_names
from experiments.services import text_checks
from experiments.spec import SpecError

_USER_FIELDS = {"first_name": 150, "last_name": 150, "email": 254}


def read(user: User) -> dict[str, str]:
    zone = Profile.objects.filter(user=user).values_list("time_zone", flat=True).first()
    fields = {name: getattr(user, name) for name in ("username", *_USER_FIELDS)}
    return fields | {"time_zone": zone or ""}


@transaction.atomic
def change(user: User, given: Mapping[str, str]) -> None:
    """What is not given stays as it is."""
    fields = {
        name: given[name] and text_checks.clean_line(name, given[name], longest, "This")
        for name, longest in _USER_FIELDS.items()
        if name in given
    }
    if (zone := given.get("time_zone")) is not None:
        if zone and zone not in zone_names():
            near = nearest(zone, zone_names())
            hint = f"Did you mean {near}?" if near else "Give one such as Europe/Berlin."
            raise SpecError.at("time_zone", f"There is no such time zone. {hint}")
        Profile.objects.update_or_create(user=user, defaults={"time_zone": zone})
    for name, value in fields.items():
        setattr(user, name, value)
    user.save(update_fields=list(fields))
