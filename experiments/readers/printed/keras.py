"""Keras 1 to 3: one point for each metric of each finished epoch."""

import re

from experiments.readers.printed.logs import Log, Numbering
from experiments.readers.printed.names import NAME, NUMBER

_HEADER = re.compile(r"\s{0,8}Epoch (\d{1,9})/\d{1,9}$")
_BAR = re.compile(
    r"\s{0,20}(?:(?P<done>\d{1,12})/(?P<total>\d{1,12}|Unknown) ?)?"
    r"(?:\[[=>.]{1,100}\] ?|(?P<modern>\u2501{1,100}) ?)?"
    r"(?:- )?(?P<eta>ETA: )?(?P<time>\d{1,9}s|\d{1,4}:\d\d(?::\d\d)?)"
    r"(?: \d{1,9}[mu]?s/\w{1,9})?(?= - |$)"
)
_VALUE = re.compile(rf" - ({NAME}(?: \w{{1,20}}){{0,3}}): ({NUMBER})(?= |$)")


def read_line(line: str, log: Log) -> str:
    if header := _HEADER.match(line):
        flush(log)
        log.memory["keras"] = {"epoch": int(header[1])}
        return line  # hand-written loops print this heading too
    bar = _BAR.match(line)
    if not bar or not (bar["done"] or " - " in line):
        return line
    values = _VALUE.findall(line)
    validated = any(name.startswith("val_") for name, _ in values)
    epoch = log.memory.get("keras", {})
    if not (values and _is_finished(bar)):
        if epoch and bar["total"] != "Unknown" and ": " in line[bar.end() :]:
            epoch.setdefault("drawing", bar["total"])
        flush(log)
        return ""
    if not validated and epoch.get("drawing", bar["total"]) != bar["total"]:
        return ""  # a validation or a callback's evaluate(), inside the epoch's own bar
    if "held" in epoch and epoch["total"] != bar["total"]:
        flush(log)
        return ""
    # With no epoch open this is evaluate(), unless fit() ran for one epoch and printed no heading.
    if epoch or validated:
        redrawn = "held" in epoch
        log.memory["keras"] = epoch | {"held": values, "total": bar["total"]}
        # Keras 3 draws the last batch with 0s to go, and then draws the finished epoch.
        if redrawn or validated or not (bar["modern"] and bar["time"] == "0s"):
            flush(log)
    return ""


def _is_finished(bar: re.Match[str]) -> bool:
    """A generator's last batch may overshoot the total."""
    if bar["eta"] or bar["total"] == "Unknown":
        return False
    return not bar["done"] or int(bar["done"]) >= int(bar["total"])


def flush(log: Log) -> None:
    if "held" in log.memory.get("keras", ()):
        epoch = log.memory.pop("keras")
        for name, number in epoch["held"]:
            log.add_next(name, float(number), epoch.get("epoch"), Numbering.KERAS)
