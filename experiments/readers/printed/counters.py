"""Where a hand-written line says that training has got to."""

import re
from typing import NamedTuple

_COUNT = r"([0-9]{1,3}(?:,[0-9]{3}){1,4}(?![0-9])|[0-9]{1,15})"
_OF = r"(?: {0,8}(?:/|of) {0,8}([0-9]{1,15}))?"


def _named(words: str, fraction: str = "0+") -> re.Pattern[str]:
    return re.compile(
        rf"(?<![\w/-])(?:{words})[\s:=#\[(]{{0,12}}{_COUNT}(?:\.{fraction})?{_OF}(?!\w|[.-]\w)",
        re.IGNORECASE,
    )


_STEP = _named("global[_ ]step|steps?|iter(?:ation)?|itr?|updates?|num_updates")
_BATCH = _named("(?:mini-?)?batch(?:_idx)?")
_EPOCH = _named(r"epoch(?:\(\w{1,9}\))?|ep|round|episode", fraction=r"\d+")
# Unnamed: "[100/600]" after an epoch or not, and "[epoch, batch]" or "[epoch/epochs][batch/...]".
_BRACKET = re.compile(r"[\[ ]([0-9]{1,15})/ {0,8}([0-9]{1,15})(?:\]| batches)")
_PAIR = re.compile(r"\[([0-9]{1,9})(?:, {1,8}|/[0-9]{1,9}\] ?\[ {0,8})([0-9]{1,15})" + _OF + r"\]")
_ROUND = re.compile(r"\[([0-9]{1,9})\](?=\t)")  # XGBoost and LightGBM
_CUE = re.compile(r"step|iter|itr|update|batch|ep(?:och|isode|\b|\d)|round|\[ *\d+(?:/|, |\]\t)")


class Position(NamedTuple):
    epoch: int | None
    step: int | None
    total: int | None  # steps in an epoch
    rest: str  # the line without its counters


def may_have_position(line: str) -> bool:
    """A quick look that rules out most ordinary text."""
    return bool(_CUE.search(line.lower()))


def position_in(line: str) -> Position:
    epoch = step = total = None
    if match := _EPOCH.search(line):
        epoch, line = int(match[1].replace(",", "")), _without(match)
    elif match := _PAIR.search(line):
        return Position(int(match[1]), int(match[2]), _optional(match[3]), _without(match))
    elif match := _ROUND.match(line):
        return Position(None, int(match[1]), None, _without(match))
    for pattern in (_STEP, _BATCH, _BRACKET):
        if match := pattern.search(line):
            line = _without(match)
            if step is None:
                step, total = int(match[1].replace(",", "")), _optional(match[2])
    return Position(epoch, step, total, line)


def _optional(digits: str | None) -> int | None:
    return int(digits) if digits else None


def _without(match: re.Match[str]) -> str:
    return f"{match.string[: match.start()]} | {match.string[match.end() :]}"
