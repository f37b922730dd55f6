"""Lines without values that say what the values below them are: `Epoch 3/9`, `Validation:`.

An epoch lasts until the next. Anything else is kept under "heading" in the log's memory, and
lasts only while the lines below it give values or are indented.
"""

import re

from experiments.readers.printed.counters import counters_in, may_have_position
from experiments.readers.printed.logs import Action, RankLog
from experiments.readers.printed.names import (
    WORD,
    held_out_phase,
    is_about_training,
    is_filler,
    quotes_values,
    repeats_the_best,
)
from experiments.readers.printed.shapes import LineShape, Numbers, getter

_EPOCH = re.compile(
    r"[\W_]{0,80}(?:(?:start(?:ing| of)?|begin(?:ning)?|going into|running|training) )?"
    r"(?:epoch|round)[\s:#\[]{0,4}([0-9]+)(?![\w.])",
    re.IGNORECASE,
)
_PHASE = re.compile(r"\W{0,40}[A-Za-z]{3,10}(?: [A-Za-z]{1,12})?:$")
_STARRED = re.compile(r"\*+ \w+ results .*\*$")  # Transformers' examples add the task's name
_BEST_REPEATED = re.compile(r"[Bb]est iteration(?: is)?:$")  # LightGBM and XGBoost


def learn(shape: LineShape) -> Action | None:
    line = shape.body
    if _BEST_REPEATED.search(line) or (repeats_the_best(line) and line.endswith(":")):
        return _setting({"is_repeated": True})
    has_number = re.search(r"\d|(?i:\b(?:nan|inf)\b)", line)
    names_a_set = held_out_phase(line) or is_about_training(line)
    is_title = names_a_set and not has_number and (_is_plain(line) or _STARRED.match(line))
    if is_title or _PHASE.match(line):
        return _setting({"phase": held_out_phase(line)})
    if not has_number and not line.endswith(":"):
        return None  # a rule or a remark may stand between a heading and its values
    epoch = match[1] if (match := _EPOCH.match(line)) else None
    step, phase = None, None
    if may_have_position(line) and not quotes_values(line):
        counters = counters_in(line)
        if _is_plain(counters.rest) and (counters.epoch or counters.step):
            phase = held_out_phase(counters.rest)
            is_named = WORD.search(line) and not (phase and "batch" in line.lower())
            epoch, step = counters.epoch, counters.step if is_named else None
    if line[0].isspace() and not (epoch or step or phase):
        return None
    get = getter(epoch, step)

    def read(log: RankLog, numbers: Numbers) -> None:
        log.memory.pop("heading", None)
        if epoch:
            log.memory["epoch"] = get(numbers)[0]
        if step or phase:
            log.memory["heading"] = {"phase": phase, "step": step and get(numbers)[1]}

    return read


def _is_plain(text: str) -> bool:
    """Whether it says no more than which set and step follow. `Validation done` ends a part."""
    words = [word.lower() for word in WORD.findall(text)]
    return all(map(is_filler, words)) and not {"done", "finished", "complete"} & set(words)


def _setting(heading: dict[str, object]) -> Action:
    def read(log: RankLog, _numbers: Numbers) -> None:
        log.memory["heading"] = heading

    return read
