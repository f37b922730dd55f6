"""Which format reads a shape of line. A new format is one module and one line in these tables."""

import re
from collections.abc import Callable
from operator import itemgetter
from typing import Any, NamedTuple, Protocol

from experiments.readers.printed import (
    bars,
    blocks,
    coco,
    dicts,
    evaluations,
    fedbiomed,
    flower,
    headings,
    keras,
    nearby_bar,
    nested_dicts,
    results,
    set_columns,
    tables,
    torch_mnist,
    value_lines,
)
from experiments.readers.printed.labels import NUMBER_LABEL
from experiments.readers.printed.logger_prefix import prefix_length
from experiments.readers.printed.logs import Action, RankLog
from experiments.readers.printed.shapes import (
    Getter,
    LineShape,
    Numbers,
    getter,
    numbers_in_names,
    shape_text,
)

MAX_CACHED_CHARACTERS = 2**20  # of the shapes that a process remembers

_GLOG = re.compile(r"\.py:\d+\] $")  # what follows other prefixes may be a process id
_HYDRA_JOB = re.compile(r"\[HYDRA\]\s+#(\d+) :")

Learn = Callable[[LineShape], Action | None]


class ReportFormat(Protocol):
    """A format of several lines. While its report is open, it sees each line first."""

    def read_next(
        self, log: RankLog, report: dict[str, Any], shape: LineShape, numbers: Numbers
    ) -> bool:
        """Returns whether the line was its own."""

    def close(self, log: RankLog, report: dict[str, Any]) -> None: ...


def _learn_hydra_job(shape: LineShape) -> Action | None:
    if "HYDRA]" not in shape.text or not (job := _HYDRA_JOB.search(shape.text)):
        return None
    get = getter(job[1])

    def read(log: RankLog, numbers: Numbers) -> None:
        for each in log.whole.ranks.values():
            flush(each)
        log.whole.start_job(f"job {get(numbers)[0][:9]}")

    return read


def _learn_bar(shape: LineShape) -> Action | None:
    if not (drawn := shape.studied(bars.drawn_bar)):
        return None
    after = _learn(shape.with_body(drawn.after[:4000])) if drawn.after else None
    return _in_turn(bars.learn(drawn), nearby_bar.learn(drawn), after)


def _learn_headings(shape: LineShape) -> Action | None:
    return _in_turn(*(learn(shape) for learn in HEADINGS))


# The first that knows a shape reads it.
FORMATS: tuple[Learn, ...] = (
    results.learn,
    _learn_hydra_job,
    keras.learn,
    tables.learn_row,
    _learn_bar,
    torch_mnist.learn,
    flower.learn,
    fedbiomed.learn,
    coco.learn,
    nested_dicts.learn,
    dicts.learn,
    blocks.learn_box,
    value_lines.learn,
)
# A line that gives no values may be a heading to any of these.
HEADINGS: tuple[Learn, ...] = (
    keras.learn_header,
    headings.learn,
    tables.learn_header,
    blocks.learn_title,
    set_columns.learn_header,
)
REPORTS: dict[str, ReportFormat] = {
    blocks.FORMAT: blocks,
    fedbiomed.FORMAT: fedbiomed,
    flower.FORMAT: flower,
    nearby_bar.FORMAT: nearby_bar,
    nested_dicts.FORMAT: nested_dicts,
    set_columns.FORMAT: set_columns,
    tables.FORMAT: tables,
}


class LinePlan(NamedTuple):
    """How every line of one shape is read."""

    shape: LineShape
    read: Action | None


class NamedPlans(NamedTuple):
    """The plans of a key whose lines have digits in their names, by those digits."""

    indices: list[int]
    get_digits: Getter
    plans: dict[Numbers, LinePlan]


class PlanCache(dict[bytes, LinePlan | NamedPlans]):
    """A plan depends on its shape alone, so all logs and threads share them."""

    characters = 0

    def __missing__(self, key: bytes) -> LinePlan | NamedPlans:
        if indices := numbers_in_names(key.decode()):
            get_digits = itemgetter(*indices, -1)
            self._count(key)
            return self.setdefault(key, NamedPlans(indices, get_digits, {}))
        return self.setdefault(key, self._plan(key, {}))

    def learn_named(self, key: bytes, named: NamedPlans, numbers: Numbers) -> LinePlan:
        plan = self._plan(key, {index: numbers[index] for index in named.indices})
        return named.plans.setdefault(named.get_digits(numbers), plan)

    def _plan(self, key: bytes, in_names: dict[int, str]) -> LinePlan:
        self._count(key)
        text = shape_text(key.decode(), in_names)
        label = NUMBER_LABEL.match(text)
        line = text[label.end() :] if label else text
        length = prefix_length(line)
        prefix, body = line[:length], line[length:]
        if not label and _GLOG.search(prefix) and (label := NUMBER_LABEL.match(body)):
            body = body[label.end() :]
        shape = LineShape(text, prefix, label and (label[1] or label[2]), body)
        return LinePlan(shape, _learn(shape))

    def _count(self, key: bytes) -> None:
        self.characters += len(key) + 200  # for the plan itself
        if self.characters > MAX_CACHED_CHARACTERS:
            self.clear()
            self.characters = 0


def read_in_report(
    log: RankLog, report: dict[str, Any], shape: LineShape, numbers: Numbers
) -> bool:
    """Returns whether the open report takes this line."""
    return not shape.text or REPORTS[report["format"]].read_next(log, report, shape, numbers)


def flush(log: RankLog) -> None:
    """Add the points that are held back, since nothing more will come."""
    if log.report:
        REPORTS[log.report["format"]].close(log, log.report)
    bars.flush(log)
    keras.flush(log)
    evaluations.flush(log)


def _learn(shape: LineShape) -> Action | None:
    if not shape.body:
        return None
    read = next(filter(None, (learn(shape) for learn in FORMATS)), None)
    shape.is_read_alone = read is not None
    if read and shape.studied(bars.drawn_bar):  # Ultralytics draws a header as a bar's title
        return _in_turn(read, tables.learn_header(shape))
    return read or _learn_headings(shape)


def _in_turn(*actions: Action | None) -> Action | None:
    present = [action for action in actions if action]
    if len(present) < 2:
        return present[0] if present else None

    def read(log: RankLog, numbers: Numbers) -> None:
        for action in present:
            action(log, numbers)

    return read
