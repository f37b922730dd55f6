"""Tables with a header row, as fastai, skorch, spaCy and Ultralytics print them."""

import re
from functools import lru_cache
from typing import Any, NamedTuple

from experiments.readers.printed.batches import StepRule, TagRow, tag_row
from experiments.readers.printed.logs import Action, RankLog
from experiments.readers.printed.names import (
    NUMBER,
    PHASES,
    NameRole,
    held_out_phase,
    in_phase,
    is_fraction,
    quotes_values,
    role_of,
)
from experiments.readers.printed.shapes import (
    MISSING,
    THOUSANDS,
    Getter,
    LineShape,
    Numbers,
    getter,
)

FORMAT = "table"
MAX_HEADERS = 8  # remembered for one rank, each of another width
MAX_COLUMNS = 200

_BORDERS = "|\u2502\u2503\u2551"
_BAR = re.compile(r": +(\d+)%[ |].*")  # Ultralytics draws its rows as the titles of bars
_COLUMN_NAME = re.compile(r"#|[A-Za-z][\w/@.:%#() \[\]-]{0,60}(?<![:.])")
_STEP = re.compile(r"(?i)#|(?:global.|time)?steps?|iter(?:ations?|s)?|itr?|updates?|batch")
_EPOCH = re.compile(r"(?i)e|ep|epochs?|round|episode|gen(?:eration)?")
_VALUE = re.compile(rf"({NUMBER})(%)?\*?")
_COUNTER = re.compile(rf"\[?(\d+(?:{THOUSANDS}\d+)*)(?:\.5)?(?:/(\d+))?\]?")
_SKIPPED_CELL = re.compile(r"[\d.:/]+\w{0,4}|None|N/?A|#na#|-*|No log")
_ALL_CLASSES = "all"


class _TableRow(NamedTuple):
    cells: tuple[str, ...]
    get_percent: Getter | None  # of the bar that it is the title of


class _RowPlan(NamedTuple):
    row: TagRow
    get_values: Getter
    get_counters: Getter
    has_step: bool
    has_epoch: bool


def learn_header(shape: LineShape) -> Action | None:
    line = re.sub(r"^# +(?=step|epoch)", "", _BAR.sub("", shape.body))
    if re.search(r"(?<![\w@.:-])\d|=|\. |: ", line) or quotes_values(line):
        return None
    wide_cells = _cells(line, r"\s{2,}|\t")
    # Where names stand close, or a row leaves a cell empty, the row's width decides.
    choices = [wide_cells, _cells(line, r"\s+"), [name for name in wide_cells if name != "cp"]]
    headers = {str(len(names)): "\t".join(names) for names in choices[::-1] if _is_header(names)}
    if not headers:
        return None
    is_sure = len(wide_cells) > 2 or any(border in line for border in _BORDERS)

    def read(log: RankLog, _numbers: Numbers) -> None:
        log.memory["heading"] = {"headers": headers}
        if is_sure:
            _remember(log, headers)

    return read


def learn_row(shape: LineShape) -> Action | None:
    table_row = shape.studied(_table_row)
    if table_row is None:
        return None
    width, plans = str(len(table_row.cells)), dict[str, _RowPlan | None]()

    def read(log: RankLog, numbers: Numbers) -> None:
        above = log.memory.pop("heading", {}).get("headers", {})
        if width in above:
            _remember(log, {width: above[width]})
        if not (header := log.memory.get("headers", {}).get(width)):
            return
        if header not in plans:
            plans[header] = _plan(header, table_row.cells) if len(plans) < 100 else None
        if plan := plans[header]:
            _read_row(log, numbers, table_row, plan, is_first=width in above)

    return read


def _read_row(
    log: RankLog, numbers: Numbers, table_row: _TableRow, plan: _RowPlan, *, is_first: bool
) -> None:
    step, epoch, total = plan.get_counters(numbers)
    if plan.has_epoch:
        log.memory["epoch"] = epoch
    else:
        epoch = log.memory.get("epoch", MISSING)
    values = plan.get_values(numbers)
    if table_row.get_percent:
        if table_row.get_percent(numbers)[0] == "100":
            log.report = {"format": FORMAT, "values": plan.row.stored(values), "epoch": epoch}
    elif plan.has_step:
        log.add(plan.row, values, StepRule.RUN_ON, step, epoch, total)
    elif plan.has_epoch or table_row.cells[0].lower() in PHASES:
        log.add(plan.row, values, StepRule.SUMMARY, epoch)
    elif table_row.cells[0] == _ALL_CLASSES:
        # After the last epoch, Ultralytics evaluates the best one again.
        if epoch == MISSING or log.memory.get("evaluated") != epoch:
            log.memory["evaluated"] = epoch
            log.add(plan.row, values, StepRule.NEXT, epoch)
    elif is_first:
        stored = plan.row.stored(values)
        log.report = {"format": FORMAT, "values": stored, "epoch": epoch, "must_be_alone": True}


def read_next(log: RankLog, report: dict[str, Any], shape: LineShape, numbers: Numbers) -> bool:
    """A held row is dropped if it is redrawn, or if it has no counter and other rows follow."""
    table_row = shape.studied(_table_row)
    if table_row and table_row.get_percent:
        counter = _COUNTER.fullmatch(table_row.cells[0])
        if counter and getter(counter[1])(numbers)[0] == report["epoch"]:
            log.report = None
            return False
    if table_row and report.get("must_be_alone"):
        log.report = None
    else:
        close(log, report)
    return False


def close(log: RankLog, report: dict[str, Any]) -> None:
    log.report = None
    log.add_stored(report["values"], StepRule.SUMMARY, report["epoch"])


def _remember(log: RankLog, headers: dict[str, str]) -> None:
    known = log.memory.get("headers", {})
    if len(known) >= MAX_HEADERS and not headers.keys() <= known.keys():
        known = {}
    log.memory["headers"] = known | headers


def _cells(line: str, separator: str) -> list[str]:
    line = line.strip()
    if re.search(f"[{_BORDERS}]", line):
        return [cell.strip() for cell in re.split(f"[{_BORDERS}]", line.strip(_BORDERS))]
    return re.split(rf",\s*|{THOUSANDS}" if "," in line else separator, line)


def _is_header(names: list[str]) -> bool:
    if not 2 <= len(names) <= MAX_COLUMNS or not all(map(_COLUMN_NAME.fullmatch, names)):
        return False
    if _STEP.fullmatch(names[0]) or _EPOCH.fullmatch(names[0]):
        return True
    return any(role_of(name) is NameRole.METRIC and name.count(" ") < 3 for name in names)


def _table_row(shape: LineShape) -> _TableRow | None:
    bar = _BAR.search(shape.body)
    line = shape.body[: bar.start()] if bar else shape.body
    cells = _cells(line.replace("No log", "None"), r"\s+")
    if not any(border in line for border in _BORDERS):
        cells = [cell for cell in cells if cell not in ("+", "*")]  # marks of a checkpoint
    others = [
        c for c in cells if not any(p.fullmatch(c) for p in (_VALUE, _COUNTER, _SKIPPED_CELL))
    ]
    if len(cells) < 2 or not any(map(_VALUE.fullmatch, cells)):
        return None
    if others and (len(others) > 1 or others[0].lower() not in (_ALL_CLASSES, *PHASES)):
        return None
    return _TableRow(tuple(cells), getter(bar[1]) if bar else None)


def _plan(header: str, cells: tuple[str, ...]) -> _RowPlan | None:
    phase = held_out_phase(" ".join(cells))
    step = epoch = None
    values: dict[str, re.Match[str]] = {}
    for name, tag, cell in zip(header.split("\t"), _tags(header), cells, strict=True):
        if _STEP.fullmatch(name) or _EPOCH.fullmatch(name):
            if not (counter := _COUNTER.fullmatch(cell)):
                return None
            if _EPOCH.fullmatch(name):
                epoch = epoch or counter
            elif not is_fraction(counter[0].strip("[]").replace("/", "").replace(THOUSANDS, "")):
                step = step or counter
        elif value := _VALUE.fullmatch(cell):
            role = role_of(tag)
            if role is NameRole.SETTING and not (step or epoch):
                return None  # a table of trials
            is_metric = role is NameRole.METRIC or tag.removeprefix("mask_") in ("P", "R")
            if is_metric or (role is not NameRole.BOOKKEEPING and is_fraction(value[1])):
                values.setdefault(in_phase(phase, tag), value)
    if not any(role_of(tag) in (NameRole.METRIC, NameRole.UNKNOWN) for tag in values):
        return None
    percents = frozenset(tag for tag, value in values.items() if value[2])
    return _RowPlan(
        tag_row(tuple(values), percents, may_echo_keras=True),
        getter(*(value[1] for value in values.values())),
        getter(step and step[1], epoch and epoch[1], step and step[2]),
        bool(step),
        bool(epoch),
    )


@lru_cache(maxsize=256)
def _tags(header: str) -> list[str]:
    """`Training Loss` gives train_loss. In `Box(P R) Mask(P R)`, the later two get `mask_`."""
    tags: list[str] = []
    group = ""
    for name in header.split("\t"):
        if opening := re.fullmatch(r"(\w+)\((\w+)", name):
            group, name = f"{opening[1].lower()}_", opening[2]
        words = re.sub(r" ?\(%\)", "", name if "(" in name else name.rstrip(")")).split()
        if len(words) > 1 or name[1:].islower():
            words = [word.lower() for word in words]
        tag = "_".join([*(PHASES.get(word, word) for word in words[:-1]), *words[-1:]])
        tags.append(group + tag if tag in tags else tag)
    return tags
