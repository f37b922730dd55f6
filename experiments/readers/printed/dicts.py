"""Printed dictionaries, as from the Transformers Trainer: {'loss': 0.69, 'epoch': 0.5}."""

import re

from experiments.readers.printed.counters import position_in
from experiments.readers.printed.logs import Log
from experiments.readers.printed.names import (
    NAME,
    NUMBER,
    WRAPPER,
    Kind,
    held_out_phase,
    in_phase,
    is_aside,
    is_measured,
    kind_of,
)

_KEY = re.compile(rf"""['"]({NAME})['"]: ?""")
_ITEM = re.compile(rf"""{_KEY.pattern}(?:['"]|{WRAPPER})?({NUMBER})(?=['"\])]?\s?[,}})])""")
_STEPS = ("step", "global_step", "iteration", "iter")
_PHASE_REACH = 20  # characters before the brace; a logger's name comes earlier


def read_line(line: str, log: Log) -> str:
    start = line.find("{")
    if start < 0 or not line.endswith("}") or not _KEY.match(line, start + 1):
        return line
    if line.count("{") > 1 or line.startswith("    ") or is_aside(line[:start]):
        return ""  # a configuration, or a traceback's source
    items = dict(_ITEM.findall(line))
    step = next((items[name] for name in _STEPS if items.get(name, "").isdigit()), None)
    configures = any(kind_of(name) is Kind.SETTING for name in _KEY.findall(line))
    if configures and step is None and "epoch" not in items:
        return ""
    if any(is_measured(name, number) for name, number in items.items()):
        before = position_in(line[:start])
        phase = held_out_phase(before.rest[-_PHASE_REACH:])
        for name, number in items.items():
            if kind_of(name) is Kind.BOOKKEEPING:
                continue
            tag, value = in_phase(phase, name), float(number)
            if step is not None:
                log.add_counted(tag, value, int(step), _whole(items.get("epoch", "")), None)
            elif before.step is not None:
                log.add_counted(tag, value, before.step, before.epoch, before.total)
            else:
                log.add_next(tag, value, log.label if before.epoch is None else before.epoch)
    return ""


def _whole(number: str) -> int | None:
    whole = number.partition(".")[0]
    return int(whole) if whole.isdigit() and len(whole) < 16 and "e" not in number else None
