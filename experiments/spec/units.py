"""Durations and amounts of memory as people write them."""

import math
import re

from clusters.text import shown

_NUMBER = r"(\d{1,12}(?:\.\d{1,20})?|\.\d{1,20})"
_CLOCK = re.compile(r"(?:(\d{1,4})-)?(\d{1,6}):([0-5]?\d):([0-5]?\d)")
_PART = re.compile(
    rf"{_NUMBER} *(d(?:ays?)?|h(?:ours?|rs?)?|m(?:in(?:ute)?s?)?|s(?:ec(?:ond)?s?)?) *"
)
_SECONDS = {"d": 86400, "h": 3600, "m": 60, "s": 1}
_MEMORY = re.compile(rf"{_NUMBER} *([kmgt])(?:i?b)?")
_MEGABYTES = {"k": 2**-10, "m": 1, "g": 2**10, "t": 2**20}
_YEAR = 366 * 86400


def read_duration(value: object, bare_unit: str = "m") -> int:
    """Seconds. A number without a unit is in `bare_unit`."""
    text = str(value).strip().lower() if isinstance(value, str | int | float) else ""
    if re.fullmatch(_NUMBER, text):
        text += bare_unit
    if clock := _CLOCK.fullmatch(text):
        parts = list(zip(clock.groups("0"), "dhms", strict=True))
    elif short := re.fullmatch(r"(\d{1,4}):(\d\d)", text):
        raise ValueError(
            f"{shown(value)} is hours and minutes to some schedulers, minutes and seconds to "
            f"others. Write {text}:00 or {int(short[1])}m{short[2]}s"
        )
    elif 0 < len(text) < 100 and not _PART.sub("", text):
        parts = _PART.findall(text)
    else:
        raise ValueError(
            f"{shown(value)} is not a duration. Write HH:MM:SS, D-HH:MM:SS, 90m, 2h or 30s"
        )
    seconds = round(sum(float(number) * _SECONDS[unit[0]] for number, unit in parts))
    if not 1 <= seconds <= _YEAR:
        raise ValueError(f"must be between one second and one year, not {shown(value)}")
    return seconds


def write_duration(seconds: int) -> str:
    return f"{seconds // 3600:02}:{seconds // 60 % 60:02}:{seconds % 60:02}"


def read_memory(value: object) -> int:
    """Megabytes. Every scheduler counts in powers of 1,024, so G, GB and GiB are the same."""
    text = str(value).strip().lower() if isinstance(value, str | int | float) else ""
    if re.fullmatch(_NUMBER, text):
        raise ValueError(f"{text} has no unit. Write {text}M or {text}G")
    if not (found := _MEMORY.fullmatch(text)):
        raise ValueError(f"{shown(value)} is not an amount of memory. Write 16G, 1.5GB or 500M")
    megabytes = math.ceil(float(found[1]) * _MEGABYTES[found[2]])
    if not 1 <= megabytes <= 2**30:
        raise ValueError(f"must be between 1M and 1024T, not {shown(value)}")
    return megabytes
