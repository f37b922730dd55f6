"""tqdm's bars, and Lightning's, which are drawn by tqdm.

A counter is drawn first with the values of the one before it, so a point is held until its bar
moves on: the last redraw wins.
"""

import re
from dataclasses import dataclass
from functools import lru_cache
from itertools import compress
from typing import NamedTuple

from experiments.readers.printed import pairs
from experiments.readers.printed.batches import StepRule, TagRow, restored, tag_row
from experiments.readers.printed.counters import counters_in
from experiments.readers.printed.logs import Action, RankLog
from experiments.readers.printed.names import NameRole, is_fraction, is_worth_a_curve, role_of
from experiments.readers.printed.shapes import MISSING, LineShape, Numbers, getter

MAX_BARS = 4  # open at once, for one rank

_BAR = re.compile(
    r"(?<![\w./])(?P<counter>\d+)(?:/(?P<total>\d+|\?)|[a-zA-Z ]{1,10}) "
    r"\[(?P<elapsed>\d+(?::\d+){1,2})(?:<[\d:?]{1,30})?"
    r"(?:, +(?P<rate>\d+\.\d+)?[^,\]=]{1,30}(?=[,\]])|(?=, ))"
    r"(?P<postfix>(?>(?:[^\[\]]|\[[^\[\]]*\])*))\]"
)
_METER = re.compile(r"(?:(?:\d+%)?\|[^|]*\||(?<=:) +\d+%) *$")
_LIGHTNING = re.compile(r"Epoch \d+(?:/-?\d+)?$")
_ONCE_AN_EPOCH = re.compile(r"(?:val|valid|validation)[_/]|.*_epoch$")


class DrawnBar(NamedTuple):
    """The parts of a shape that draws a bar."""

    title: str
    counter: str
    total: str | None
    elapsed: str
    rate: str | None
    postfix: str
    after: str  # what a print has added


@dataclass(slots=True)
class _OpenBar:
    counter: int
    pass_number: int
    total: int | None = None
    epoch: int | None = None  # Lightning's
    title_epoch: str = MISSING
    row: TagRow | None = None  # None once its values have been added
    numbers: Numbers = ()


def drawn_bar(shape: LineShape) -> DrawnBar | None:
    if " [" not in shape.body or not (bar := _BAR.search(shape.body)):
        return None
    title = _METER.sub("", shape.body[: bar.start()], count=1)[:400].strip(": ")
    total = bar["total"] if bar["total"] != "?" else None
    after = shape.body[bar.end() :].strip()
    return DrawnBar(
        title, bar["counter"], total, bar["elapsed"], bar["rate"], bar["postfix"], after
    )


def learn(drawn: DrawnBar) -> Action:
    values = _values(drawn)
    percents = frozenset(tag for tag, value in values.items() if value.is_percent)
    row = tag_row(tuple(values), percents) if values else None
    get_values = getter(*(value.number for value in values.values()))
    get_counters = getter(drawn.counter, drawn.total, counters_in(drawn.title).epoch)
    word = " " + re.sub(r"[^A-Za-z].*", "", drawn.title)
    may_be_lightning, has_version = _LIGHTNING.match(drawn.title), "v_num=" in drawn.postfix

    def read(log: RankLog, numbers: Numbers) -> None:
        counter_text, total_text, title_epoch = get_counters(numbers)
        if title_epoch != MISSING:
            log.memory["epoch"] = title_epoch
        name = (total_text if drawn.total else "None") + word
        if (bar := log.bars.get(name)) is None and row is None:
            return
        counter, total = int(counter_text[:15]), int(total_text[:15]) if drawn.total else None
        if bar is None:
            if len(log.bars) == MAX_BARS:
                _release(log.bars.pop(next(iter(log.bars))), log)
            bar = log.bars[name] = _OpenBar(counter, _new_pass(log))
        epoch = None
        if may_be_lightning:  # known by `v_num`, or without a logger by counting epochs from 0
            if has_version or title_epoch == "0":
                log.memory["lightning"] = True
            epoch = int(title_epoch[:6]) if "lightning" in log.memory else None
        drawn_numbers = get_values(numbers)
        # Some logs keep only each bar's last draw, so its counter is never seen to start again.
        again = counter < bar.counter or (
            counter == bar.counter == total
            and title_epoch != bar.title_epoch
            and (row is None or bar.row is None or _differ(row, drawn_numbers, bar))
        )
        if again or counter != bar.counter or epoch != bar.epoch:
            _release(bar, log)
        if again:
            bar.pass_number = _new_pass(log)
        bar.counter, bar.total, bar.epoch, bar.title_epoch = counter, total, epoch, title_epoch
        if row is not None:
            bar.row, bar.numbers = row, drawn_numbers
            if counter == total:  # a summary that follows must find the curve numbered by steps
                log.batch(row, StepRule.RUN_ON)

    return read


def shows(log: RankLog, tag: str) -> bool:
    return any(bar.row and tag in bar.row.tags for bar in log.bars.values())


def flush(log: RankLog) -> None:
    for bar in log.bars.values():
        _release(bar, log)
    log.bars.clear()


def load(log: RankLog) -> None:
    """Take the open bars from the log's memory, where they are JSON."""
    for held in log.memory.pop("bars", ()):
        row, numbers = restored(held.get("values") or ())
        log.bars[held["name"]] = _OpenBar(
            held["counter"],
            held["pass"],
            held["total"],
            held["epoch"],
            counters_in(held["title"]).epoch or MISSING,
            row if numbers else None,
            numbers,
        )


def store(log: RankLog) -> None:
    log.memory["bars"] = [
        {
            "name": name,
            "counter": bar.counter,
            "pass": bar.pass_number,
            "total": bar.total,
            "epoch": bar.epoch,
            "title": f"epoch {bar.title_epoch}",
            "values": bar.row and bar.row.stored(bar.numbers),
        }
        for name, bar in log.bars.items()
    ]


def _values(drawn: DrawnBar) -> dict[str, pairs.NamedValue]:
    in_title = pairs.values_in(counters_in(drawn.title).rest)
    values = {tag: v for tag, v in in_title.by_tag.items() if role_of(tag) is NameRole.METRIC}
    values |= pairs.values_in(drawn.postfix, in_title.phase).by_tag
    if not any(
        role_of(tag) is NameRole.METRIC
        or (role_of(tag) is NameRole.UNKNOWN and is_fraction(value.number))
        for tag, value in values.items()
    ):
        return {}
    return {tag: value for tag, value in values.items() if is_worth_a_curve(tag, value.number)}


def _differ(row: TagRow, numbers: Numbers, bar: _OpenBar) -> bool:
    return not bar.row or row.stored(numbers) != bar.row.stored(bar.numbers)


def _new_pass(log: RankLog) -> int:
    number: int = log.memory.get("passes", 0) + 1
    log.memory["passes"] = number
    return number


def _release(bar: _OpenBar, log: RankLog) -> None:
    row, bar.row = bar.row, None
    if row is None:
        return
    if bar.epoch is None:
        log.add(row, bar.numbers, StepRule.RUN_ON, bar.counter, bar.pass_number, bar.total or 0)
    elif not bar.counter:
        return  # still the last epoch's values
    elif bar.total is None:
        log.add(row, bar.numbers, StepRule.RUN_ON, bar.counter, bar.epoch)
    else:
        numbers = bar.numbers
        if bar.counter != bar.total:
            row, kept = _within_an_epoch(row)
            numbers = list(compress(numbers, kept))
        log.add(row, numbers, StepRule.AS_GIVEN, bar.epoch * bar.total + bar.counter)


@lru_cache(maxsize=256)
def _within_an_epoch(row: TagRow) -> tuple[TagRow, list[bool]]:
    """Lightning leaves the last epoch's validation on the bar."""
    kept = [not _ONCE_AN_EPOCH.match(tag) for tag in row.tags]
    return tag_row(tuple(compress(row.tags, kept)), row.percents), kept
