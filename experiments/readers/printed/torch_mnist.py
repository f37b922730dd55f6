"""The lines of PyTorch's MNIST example, which a great many scripts have inherited."""

import re

from experiments.readers.printed import pairs
from experiments.readers.printed.logs import Log
from experiments.readers.printed.names import NUMBER, held_out_phase

_TRAIN = re.compile(
    r"Train Epoch: ?(\d{1,6}) \[ *(\d{1,12})/ *(\d{1,12}) \( *[\d.]{1,6}%\)\]", re.ASCII
)
_TEST = re.compile(
    rf"(\w{{1,12}}) set: Average loss: ({NUMBER}),\s+Accuracy: "
    rf"(?:(\d{{1,12}})/([1-9]\d{{0,11}})|({NUMBER})%)"
)


def read_line(line: str, log: Log) -> str:
    if train := _TRAIN.search(line):
        epoch, seen, total = map(int, train.groups())
        first = log.memory["first_epoch"] = min(log.memory.get("first_epoch", 1), epoch)
        step = log.memory["samples"] = (epoch - first) * total + seen
        for tag, number in pairs.values_in(line[train.end() :]).items():
            log.add_counted(tag, float(number), step, None, None)
        return ""
    if " set: " in line and (test := _TEST.search(line)):
        name, loss, right, asked, percent = test.groups()
        phase = held_out_phase(name) or name.lower()
        accuracy = pairs.from_percent(percent) if percent else int(right) / int(asked)
        for tag, value in ((f"{phase}_loss", loss), (f"{phase}_accuracy", accuracy)):
            if "samples" in log.memory:
                log.add(tag, float(value), log.offset_of("loss") + log.memory["samples"])
            else:
                log.add_next(tag, float(value))
        return ""
    return line
