"""Printed dictionaries, as from the Transformers Trainer: {'loss': 0.69, 'epoch': 0.5}."""

import re

from experiments.readers.printed import nearby_bar
from experiments.readers.printed.batches import StepRule, tag_row
from experiments.readers.printed.counters import counters_in
from experiments.readers.printed.logger_prefix import phase_in
from experiments.readers.printed.logs import Action, RankLog
from experiments.readers.printed.names import (
    NAME,
    NUMBER,
    WRAPPER,
    NameRole,
    held_out_phase,
    in_phase,
    is_measured,
    is_worth_a_curve,
    quotes_values,
    repeats_the_best,
    role_of,
)
from experiments.readers.printed.shapes import LineShape, Numbers, getter

KEY = re.compile(rf"""['"]({NAME})['"]: ?""")
ITEM = re.compile(rf"""{KEY.pattern}(?:['"]|{WRAPPER})?({NUMBER})(?=['"\])]?\s?[,}})])""")
_WHOLE_EPOCH = re.compile(r"""['"](?:epoch|round)['"]: ?(\d+)[,}]""")
_PHASE = re.compile(r"""['"](?:mode|phase|split|stage)['"]: ?['"](\w+)['"]""")
STEPS = ("step", "global_step", "iteration", "iter")
_PHASE_REACH = 30  # characters before the brace


def learn(shape: LineShape) -> Action | None:
    line = shape.body
    start = line.find("{")
    if start < 0 or not line.rstrip("])").endswith("}") or not KEY.match(line, start + 1):
        return None
    if line.count("{") > 1 or line.startswith("    ") or quotes_values(shape.prefix + line[:start]):
        return ignore  # a configuration, or a traceback's source
    if repeats_the_best(line[:start]):
        return ignore
    items = dict(ITEM.findall(line))
    step = next((items[name] for name in STEPS if items.get(name, "").isdigit()), None)
    configures = any(role_of(name) is NameRole.SETTING for name in KEY.findall(line))
    if configures and step is None and "epoch" not in items:
        return ignore
    if not any(is_measured(name, number) for name, number in items.items()):
        return ignore
    before, stated = counters_in(line[:start]), _PHASE.search(line)
    phase = held_out_phase(stated[1] if stated else before.rest[-_PHASE_REACH:])
    phase = phase or phase_in(shape.prefix)
    values = {in_phase(phase, name): n for name, n in items.items() if is_worth_a_curve(name, n)}
    row, get_values = tag_row(tuple(values)), getter(*values.values())
    if step or before.step:
        epoch = before.epoch or (items["epoch"] if items.get("epoch", "")[:1].isdigit() else None)
        rule, get_counters = StepRule.RUN_ON, getter(step or before.step, epoch, before.total)
    else:
        # Transformers' epoch has a fraction or quotes, and would give several points one step.
        own = _WHOLE_EPOCH.search(line)
        epoch = before.epoch or (own and own[1]) or shape.label
        rule, get_counters = StepRule.NEXT, getter(epoch)
    is_from_trainer = rule is StepRule.NEXT and not epoch and "epoch" in items

    def read(log: RankLog, numbers: Numbers) -> None:
        if is_from_trainer and "draws" in log.memory:
            stored = row.stored(get_values(numbers))
            if nearby_bar.hold_trainer_values(log, stored, is_training="loss" in values):
                return
        log.add(row, get_values(numbers), rule, *get_counters(numbers))

    return read


def ignore(_log: RankLog, _numbers: Numbers) -> None:
    pass
