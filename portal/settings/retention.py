"""For how many days after an experiment has finished its data is kept. 0 is for ever."""

from django.core.exceptions import ImproperlyConfigured

from portal.settings.base import env

__all__ = ["KEEP_LOGS_DAYS", "KEEP_POINTS_DAYS"]


def _days(name: str) -> int:
    text = env.str(name, default="").strip() or "0"
    if not (text.isdecimal() and len(text) <= 5):
        raise ImproperlyConfigured(
            f"{name} is {text!r}. Give a whole number of days up to 99999, or 0 for ever."
        )
    return int(text)


KEEP_LOGS_DAYS = _days("QBOARD_KEEP_LOGS_DAYS")
KEEP_POINTS_DAYS = _days("QBOARD_KEEP_POINTS_DAYS")
