"""What a logger puts before a message: a time stamp, a level and names, in any order."""

import re

from experiments.readers.printed.counters import may_have_position
from experiments.readers.printed.names import NameRole, held_out_phase, role_of

_TIME = r"\d+:\d+:\d+(?:[.,:\u2019]\d+)?(?: ?[AP]M|Z|[-+]\d+(?::\d+)?)?"
_DATE = r"\d+[-/]\d+[-/]\d+|v\d+"
_MONTH = r"(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)"
_STAMP = (
    rf"(?:(?:{_DATE}|\d+[-/]\d+|{_MONTH} +\d+(?:,? \d+)?|\d+[ -]{_MONTH}[ -]\d+)[ T_,-]{{1,3}})?"
    rf"{_TIME}(?: \d+(?= +[\w.]+:\d+\]))?|(?:{_DATE})(?: \d+:\d+)?"
    rf"|(?:{_MONTH} +\d+|\d+ {_MONTH}|\d+[-/]\d+) \d+:\d+"
)
_LEVEL = r"(?:INFO|DEBUG|NOTICE|SUCCESS|TRACE)\b|(?<=\[)(?:[Ii]nfo|[Dd]ebug)(?= *\])"
_PLACE = r"[\w./<>-]+(?::[\w<>]+)?:\d+(?::\w+)?"  # trainer.py:91, __main__:train:91
_PART = re.compile(
    rf"[\s|:,*\[\]()>-]*?(?:(?P<sure>{_STAMP}|{_LEVEL}|(?<=[\[(])[\w .]*pid=\d+[^)\]]*)"
    rf"|(?P<name>{_PLACE}(?=[\])\t]| - )|line:? ?\d+|[A-Za-z_][\w.-]*(?:\[\d+\])?))(?![\w=/])"
)
_CLOSING = re.compile(r"[\])]?(?:\s*(?::|\||-+(?= )))?\s*")
_MAX_PARTS = 12


def prefix_length(text: str) -> int:
    """Names belong to the prefix if a stamp or a level follows them, or they look like modules."""
    at = end = 0
    for _ in range(_MAX_PARTS):
        if not (part := _PART.match(text, at)):
            break
        at, name = part.end(), part["name"]
        if not name or _is_module(name, text[at : at + 3], after_prefix=end > 0):
            end = at
        elif role_of(name) is NameRole.METRIC or may_have_position(f"{name} 0") or name == "ETA":
            break
    closing = _CLOSING.match(text, end)
    return closing.end() if end and closing else 0


def _is_module(name: str, following: str, *, after_prefix: bool) -> bool:
    if re.match(r": \d", following) and not after_prefix:
        return False
    if re.search(r"\.py\b|^__\w+__|^root$", name):
        return True
    if not re.match(r" - |\]|\)|:\D\D?$| \| ", following) or held_out_phase(name) == name:
        return False
    return role_of(name) is not NameRole.METRIC and bool(re.search(r"[a-z]\w\.[a-z]", name))


def phase_in(prefix: str) -> str | None:
    """A logger may be named `valid`, but a file named test.py says nothing."""
    return held_out_phase(re.sub(r"\w+(?:[./]\w+)+", "", prefix))
