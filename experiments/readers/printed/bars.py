"""tqdm's bars, and Lightning's, which are drawn by tqdm.

A counter is drawn first with the values of the one before it, so a point is held until its bar
moves on: the last redraw wins.
"""

import re
from typing import Any

from experiments.readers.printed import pairs
from experiments.readers.printed.counters import position_in
from experiments.readers.printed.logs import Log
from experiments.readers.printed.names import (
    Kind,
    held_out_phase,
    in_phase,
    is_fraction,
    kind_of,
)

MAX_BARS = 4  # open at once, for one rank

_BAR = re.compile(
    r"(?<![\w./])(?P<counter>[0-9]{1,12})(?:/(?P<total>[0-9]{1,12}|\?)|[a-zA-Z ]{1,10}) "
    r"\[[0-9:]{4,12}(?:<[0-9:?]{1,12})?(?:, +[^,\]=]{1,30}(?=[,\]])|(?=, ))"
    r"(?P<postfix>(?>(?:[^\[\]]|\[[^\[\]]*\])*))\]"
)
_METER = re.compile(r"(?:(?:\d{1,3}%)?\|[^|]*\||(?<=:) +\d{1,3}%) *$")
_LIGHTNING = re.compile(r"Epoch ([0-9]{1,6})(?:/-?\d+)?$")
_ONCE_AN_EPOCH = re.compile(r"(?:val|valid|validation)[_/]|.*_epoch$")


def read_line(line: str, log: Log) -> str:
    """Returns what a print has added after the bar."""
    drawn = _BAR.search(line) if " [" in line else None
    if not drawn:
        return line
    title = _METER.sub("", line[: drawn.start()], count=1)[:200].strip(": ")
    counter = int(drawn["counter"])
    total = int(drawn["total"]) if (drawn["total"] or "?") != "?" else None
    values = _values(title, drawn["postfix"])
    name = f"{total} {re.sub(r'[^A-Za-z].*', '', title)}"
    bars = log.memory.setdefault("bars", [])
    bar = next((bar for bar in bars if bar["name"] == name), None)
    if bar is None and values:
        if len(bars) == MAX_BARS:
            _release(bars.pop(0), log)
        bars.append(bar := {"name": name, "counter": counter, "pass": _new_pass(log)})
    if bar is not None:
        epoch = _lightning_epoch(title, drawn["postfix"], log)
        again = counter < bar["counter"] or (
            counter == bar["counter"] == total and _is_later_epoch(title, values, bar)
        )
        if again or counter != bar["counter"] or epoch != bar.get("epoch"):
            _release(bar, log)
        if again:
            bar["pass"] = _new_pass(log)
        bar["title"] = title
        bar.update(counter=counter, total=total, epoch=epoch, values=values or bar.get("values"))
    return line[drawn.end() :].strip()


def flush(log: Log) -> None:
    for bar in log.memory.pop("bars", ()):
        _release(bar, log)


def _values(title: str, postfix: str) -> list[tuple[str, str]]:
    named = pairs.values_in(title).items()
    values = {tag: number for tag, number in named if kind_of(tag) is Kind.METRIC}
    values |= pairs.values_in(postfix)
    if not any(
        kind_of(tag) is Kind.METRIC or (kind_of(tag) is Kind.UNKNOWN and is_fraction(number))
        for tag, number in values.items()
    ):
        return []
    phase = held_out_phase(pairs.before_values(title))
    return [(in_phase(phase, tag), number) for tag, number in values.items()]


def _is_later_epoch(title: str, values: list[tuple[str, str]], bar: dict[str, Any]) -> bool:
    """Some logs keep only each bar's last draw, so its counter is never seen to start again."""
    renamed = position_in(title).epoch != position_in(bar.get("title", title)).epoch
    return renamed and dict(values) != dict(bar.get("values") or ())


def _lightning_epoch(title: str, postfix: str, log: Log) -> int | None:
    """Lightning is known by `v_num`, or without a logger by counting epochs from 0."""
    match = _LIGHTNING.match(title)
    if match and (match[1] == "0" or "v_num=" in postfix):
        log.memory["lightning"] = True
    return int(match[1]) if match and "lightning" in log.memory else None


def _new_pass(log: Log) -> int:
    number: int = log.memory.get("passes", 0) + 1
    log.memory["passes"] = number
    return number


def _release(bar: dict[str, Any], log: Log) -> None:
    for tag, number in bar.pop("values", None) or ():
        counter, total, epoch = bar["counter"], bar["total"], bar["epoch"]
        if epoch is None:
            log.add_counted(tag, float(number), counter, bar["pass"], total)
        elif not counter:
            continue  # still the last epoch's values
        elif total is None:
            log.add_counted(tag, float(number), counter, epoch, None)
        elif counter == total or not _ONCE_AN_EPOCH.match(tag):
            log.add(tag, float(number), epoch * total + counter)
