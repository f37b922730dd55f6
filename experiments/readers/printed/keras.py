"""Keras 1 to 3: one point for each metric of each finished epoch."""

import re

from experiments.readers.printed.batches import StepRule
from experiments.readers.printed.logs import Action, RankLog
from experiments.readers.printed.names import NAME, NUMBER
from experiments.readers.printed.shapes import MISSING, LineShape, Numbers, getter

_HEADER = re.compile(r"\s{0,8}Epoch (\d+)/\d+$")
_BAR = re.compile(
    r"\s{0,20}(?:(?P<done>\d+)/(?P<total>\d+|Unknown) ?)?"
    r"(?:\[[=>.]{1,100}\] ?|(?P<modern>\u2501{1,100}) ?)?"
    r"(?:- )?(?P<eta>ETA: )?(?:(?P<seconds>\d+)s|\d+:\d+(?::\d+)?)"
    r"(?: \d+[mu]?s/\w{1,9})?(?= - |$)"
)
_VALUE = re.compile(rf" - ({NAME}(?: \w{{1,20}}){{0,3}}): ({NUMBER})(?= |$)")


def learn_header(shape: LineShape) -> Action | None:
    """Hand-written loops print this heading too, so other formats read it as well."""
    if not (header := _HEADER.match(shape.body)):
        return None
    get_epoch = getter(header[1])

    def read(log: RankLog, numbers: Numbers) -> None:
        flush(log)
        log.memory["keras"] = {"epoch": get_epoch(numbers)[0]}

    return read


def learn(shape: LineShape) -> Action | None:
    bar = _BAR.match(shape.body)
    if not bar or not (bar["done"] or " - " in shape.body):
        return None
    found = _VALUE.findall(shape.body)
    names = [name for name, _ in found]
    get_values = getter(*(number for _, number in found))
    get_counters = getter(bar["done"], bar["total"], bar["seconds"])
    validated, is_modern = any(name.startswith("val_") for name in names), bool(bar["modern"])
    may_be_finished = bool(names) and not bar["eta"] and bar["total"] != "Unknown"
    is_drawing = bar["total"] != "Unknown" and ": " in shape.body[bar.end() :]

    def read(log: RankLog, numbers: Numbers) -> None:
        done, total_text, seconds = get_counters(numbers)
        total = None if total_text == MISSING else total_text
        epoch = log.memory.get("keras", {})
        # A generator's last batch may overshoot the total.
        if not may_be_finished or float(done) < float(total_text):
            if epoch and is_drawing:
                epoch.setdefault("drawing", total)
            if "held" in epoch:
                flush(log)
        elif not validated and epoch.get("drawing", total) != total:
            return  # a validation or a callback's evaluate(), inside the epoch's own bar
        elif "held" in epoch and epoch["total"] != total:
            flush(log)
        # With no epoch open this is evaluate(), unless fit() ran one epoch and printed no heading.
        elif epoch or validated:
            held = list(zip(names, get_values(numbers), strict=True))
            log.memory["keras"] = epoch | {"held": held, "total": total}
            # Keras 3 draws the last batch with 0s to go, and then draws the finished epoch.
            if "held" in epoch or validated or not (is_modern and seconds == "0"):
                flush(log)

    return read


def flush(log: RankLog) -> None:
    if "held" in log.memory.get("keras", ()):
        epoch = log.memory.pop("keras")
        log.add_stored(epoch["held"], StepRule.KERAS, epoch.get("epoch", MISSING))
