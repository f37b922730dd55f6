"""Values that are printed with no step, above a bar that counts the steps, as Transformers does.

tqdm draws at most ten times a second, so the counter before the print may be behind. It draws
the bar again straight after the print, with the true counter, so the values wait for that.
"""

from typing import Any, NamedTuple

from experiments.readers.printed.bars import MAX_BARS, DrawnBar, drawn_bar
from experiments.readers.printed.batches import StepRule
from experiments.readers.printed.logs import Action, RankLog
from experiments.readers.printed.shapes import Getter, LineShape, Numbers, getter, whole

FORMAT = "nearby_bar"


class _Draw(NamedTuple):
    total: str
    counter: str
    rate: str
    seconds: str
    minutes: str
    title: str

    @property
    def is_finished(self) -> bool:
        return self.counter == self.total


def learn(drawn: DrawnBar) -> Action | None:
    """Remembers the latest draw of each bar that shows no values, the newest last."""
    if not drawn.total or drawn.postfix:
        return None
    get, title = _draw_getter(drawn), drawn.title[:1]

    def read(log: RankLog, numbers: Numbers) -> None:
        draw = [*get(numbers), title]
        draws = log.memory.get("draws")
        if draws and draws[-1][0] == draw[0]:
            draws[-1] = draw
        else:
            others = [other for other in draws or () if other[0] != draw[0]]
            log.memory["draws"] = [*others[1 - MAX_BARS :], draw]
        log.memory["heading"] = {"bar": True}

    return read


def hold_trainer_values(log: RankLog, values: list[list[str]], *, is_training: bool) -> bool:
    """Returns whether there is a training bar. An evaluation has a second bar, inside that one."""
    draws = [draw for held in log.memory.get("draws", ()) if not (draw := _Draw(*held)).title]
    known = [draw for draw in draws if draw.total == log.memory.get("training_bar")]
    if is_training:
        found = [draw for draw in draws if draw in known or not draw.is_finished][-1:] or draws[-1:]
    else:
        found = known or [draw for draw in draws[:-1] if not draw.is_finished]
    if found:
        log.memory["training_bar"] = found[0].total
        log.report = {"format": FORMAT, "values": values, "draw": list(found[0]), "is_sure": True}
    return bool(found)


def hold_values(log: RankLog, values: list[list[str]]) -> None:
    """For a line just below a bar. The bar gives its step only if it then goes on."""
    draw = _Draw(*log.memory["draws"][-1])
    is_sure = draw.total == log.memory.get("training_bar")
    log.report = {"format": FORMAT, "values": values, "draw": list(draw), "is_sure": is_sure}


def read_next(log: RankLog, report: dict[str, Any], shape: LineShape, numbers: Numbers) -> bool:
    before = _Draw(*report["draw"])
    if get := shape.studied(_study):
        after = _Draw(*get(numbers), "")  # type: ignore[call-arg]
        if after.total == before.total and whole(after.counter) >= whole(before.counter):
            if after.rate == before.rate and 0 <= _seconds(after) - _seconds(before) <= 1:
                report["draw"] = list(after)
            if not before.is_finished:
                report["is_sure"], log.memory["training_bar"] = True, before.total
    close(log, report)
    return False


def close(log: RankLog, report: dict[str, Any]) -> None:
    log.report = None
    if report["is_sure"]:
        draw = _Draw(*report["draw"])
        log.add_stored(report["values"], StepRule.RUN_ON, draw.counter, -1, draw.total)
    else:
        log.add_stored(report["values"], StepRule.NEXT)


def _study(shape: LineShape) -> Getter | None:
    drawn = shape.studied(drawn_bar)
    return _draw_getter(drawn) if drawn and drawn.total else None


def _draw_getter(drawn: DrawnBar) -> Getter:
    *_, minutes, seconds = drawn.elapsed.split(":")
    return getter(drawn.total, drawn.counter, drawn.rate, seconds, minutes)


def _seconds(draw: _Draw) -> int:
    return 60 * whole(draw.minutes) + whole(draw.seconds)
