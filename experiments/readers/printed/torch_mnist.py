"""The lines of PyTorch's MNIST example, which a great many scripts have inherited."""

import re

from experiments.readers.printed import pairs
from experiments.readers.printed.batches import StepRule, tag_row
from experiments.readers.printed.logs import Action, RankLog
from experiments.readers.printed.names import NUMBER, held_out_phase
from experiments.readers.printed.shapes import LineShape, Numbers, getter, whole

_TRAIN = re.compile(r"Train Epoch: ?(\d+) \[ *(\d+)/ *(\d+) \( *[\d.]+%\)\]", re.ASCII)
_TEST = re.compile(
    rf"(\w{{1,12}}) set: Average loss: ({NUMBER}),\s+Accuracy: "
    rf"(?:(\d+)/(\d+)(?!\.?\d)|({NUMBER})%)",
    re.ASCII,
)


def learn(shape: LineShape) -> Action | None:
    if train := _TRAIN.search(shape.body):
        return _learn_training(train)
    if " set: " in shape.body and (test := _TEST.search(shape.body)):
        return _learn_test(test)
    return None


def _learn_training(train: re.Match[str]) -> Action:
    values = pairs.values_in(train.string[train.end() :]).by_tag
    row = tag_row(tuple(values), frozenset(tag for tag in values if values[tag].is_percent))
    get_values = getter(*(value.number for value in values.values()))
    get_counters = getter(*train.groups())

    def read(log: RankLog, numbers: Numbers) -> None:
        epoch, seen, total = map(whole, get_counters(numbers))
        first = log.memory["first_epoch"] = min(log.memory.get("first_epoch", 1), epoch)
        step = log.memory["samples"] = (epoch - first) * total + seen
        log.add(row, get_values(numbers), StepRule.RUN_ON, step)

    return read


def _learn_test(test: re.Match[str]) -> Action:
    phase = held_out_phase(test[1]) or test[1].lower()
    tags = f"{phase}_loss", f"{phase}_accuracy"
    row = tag_row(tags, frozenset(tags[1:] if test[5] else ()))
    get = getter(*test.groups()[1:])

    def read(log: RankLog, numbers: Numbers) -> None:
        loss, right, asked, accuracy = get(numbers)
        if not test[5]:
            accuracy = repr(float(right) / float(asked)) if float(asked) else "nan"
        if "samples" in log.memory:
            log.add(row, (loss, accuracy), StepRule.RUN_ON, log.memory["samples"])
        else:
            log.add(row, (loss, accuracy), StepRule.NEXT)

    return read
