"""The objective as CANDLE's models print it: `result: 0.25` or `IMPROVE_RESULT val_loss: 0.25`."""

import re

from experiments.readers.printed.names import NAME, NUMBER

# A logger's heading may come first: a date, then capitals and punctuation.
_HEADING = r"(?:\[?\d{4}-\d\d-\d\d[^a-z]{0,80}|(?:INFO|DEBUG):[\w.]{0,40}:)?"
_RESULT = re.compile(
    rf"(?:^\s{{0,8}}{_HEADING}result:|\bIMPROVE_RESULT:?)"
    rf"\s{{0,20}}(?:{NAME}(?::\s{{0,20}}|\s{{1,20}}))??({NUMBER})$"
)


def find(line: str) -> str | None:
    """The number as printed."""
    if "result:" not in line and "IMPROVE_RESULT" not in line:
        return None
    match = _RESULT.search(line)
    return match and match[1]
