"""A log's last line has no line end if its writer was killed or its disk was full."""

import re

_LAST_NUMBER = re.compile(r"(?<![\w.])[-+]?(\d*)(\.\d*)?([eE][-+]?\d*)?$")
_NUMBERS = re.compile(r"[-+]?[\d.]+(?:[eE][-+]?\d+)?|\s+")
_FIXED_WIDTH = 3  # this many decimals in this many lines are taken for a format like %.3f


def without_torn_number(line: str, earlier: list[str], *, ended_normally: bool) -> str:
    """`line` without the number at its end, if that may be only the start of one."""
    number = _LAST_NUMBER.search(line, max(len(line) - 100, 0))
    if not number or not (number[1] or (number[2] or ".") != "."):
        return line
    if ended_normally and not _looks_cut(number, earlier):
        return line
    return line[: number.start()]


def _looks_cut(number: re.Match[str], earlier: list[str]) -> bool:
    """A script that ignores write errors exits with 0 on a full disk."""
    fraction, exponent = number[2] or "", number[3] or ""
    if fraction == "." or (exponent and not exponent[-1].isdigit()):
        return True
    words = _NUMBERS.sub("", number.string)
    alike = [
        last
        for line in earlier
        if _NUMBERS.sub("", line) == words and (last := _LAST_NUMBER.search(line.rstrip()))
    ]
    widths = {len(last[2] or "") + len(last[3] or "") for last in alike}
    if len(widths) != 1 or widths.pop() <= max(len(fraction + exponent), _FIXED_WIDTH):
        return False
    if all(last[3] for last in alike) and not exponent:
        return True
    return len(alike) >= _FIXED_WIDTH or not float(number[0])
