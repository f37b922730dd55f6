"""The objective as CANDLE's models print it: `result: 0.25` or `IMPROVE_RESULT val_loss: 0.25`."""

import re

from experiments.readers.printed.logs import Action, RankLog
from experiments.readers.printed.names import NAME, NUMBER
from experiments.readers.printed.shapes import LineShape, Numbers, getter

# A logger's heading may come first: a date, then capitals and punctuation.
_HEADING = r"(?:\[?\d+-\d+-\d+[^a-z]{0,120}|(?:INFO|DEBUG):[\w.]{0,40}:)?"
_RESULT = re.compile(
    rf"(?:^\s{{0,8}}{_HEADING}result:|\bIMPROVE_RESULT:?)"
    rf"\s{{0,20}}(?:{NAME}(?::\s{{0,20}}|\s{{1,20}}))??({NUMBER})$"
)


def learn(shape: LineShape) -> Action | None:
    line = shape.prefix + shape.body
    if ("result:" not in line and "IMPROVE_RESULT" not in line) or not (
        match := _RESULT.search(line)
    ):
        return None
    get = getter(match[1])

    def read(log: RankLog, numbers: Numbers) -> None:
        log.whole.result = get(numbers)[0]

    return read
