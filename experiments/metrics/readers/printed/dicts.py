"""Printed dictionaries, as from the Transformers Trainer: {'loss': 0.69, 'epoch': 0.5}."""

import re

from experiments.metrics.readers.printed.logs import Log
from experiments.metrics.readers.printed.names import (
    MAX_VALUES,
    NAME,
    NUMBER,
    WRAPPER,
    Kind,
    is_aside,
    is_fraction,
    kind_of,
)

_KEY = re.compile(rf"""['"]({NAME})['"]: ?""")
_ITEM = re.compile(rf"""{_KEY.pattern}(?:['"]|{WRAPPER})?({NUMBER})(?=['"\])]?\s?[,}})])""")
_STEPS = ("step", "global_step", "iteration", "iter")


def read_line(line: str, log: Log) -> str:
    start = line.find("{")
    if start < 0 or not line.endswith("}") or not _KEY.match(line, start + 1):
        return line
    if line.count("{") > 1 or line.startswith("    ") or is_aside(line[:start]):
        return ""  # a configuration, or a traceback's source
    items = dict(_ITEM.findall(line)[:MAX_VALUES])
    step = next((items[name] for name in _STEPS if items.get(name, "").isdigit()), None)
    configures = any(kind_of(name) is Kind.SETTING for name in _KEY.findall(line))
    if configures and step is None and "epoch" not in items:
        return ""
    # Transformers 5 prints a whole loss without its point.
    if any(
        kind_of(name) is Kind.METRIC
        and (is_fraction(number) or (name.endswith("loss") and "epoch" in items))
        for name, number in items.items()
    ):
        for name, number in items.items():
            if kind_of(name) is Kind.BOOKKEEPING:
                continue
            if step is None:
                log.add_next(name, float(number))
            else:
                log.add(name, float(number), int(step))
    return ""
