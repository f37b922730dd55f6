"""Lines without values that say what the values below them are: `Epoch 3/9`, `Validation:`.

An epoch lasts until the next. Anything else is kept under "heading" in the log's memory, and
lasts only while the lines below it give values.
"""

import re

from experiments.readers.printed.counters import counters_in, may_have_position
from experiments.readers.printed.logs import Action, RankLog
from experiments.readers.printed.names import WORD, held_out_phase, quotes_values
from experiments.readers.printed.shapes import LineShape, Numbers, getter

_EPOCH = re.compile(
    r"[\W_]{0,80}(?:(?:start(?:ing| of)?|begin(?:ning)?|going into|running|training) )?"
    r"(?:epoch|round)[\s:#\[]{0,4}([0-9]+)(?![\w.])",
    re.IGNORECASE,
)
_PHASE = re.compile(r"\W{0,40}[A-Za-z]{3,10}(?: [A-Za-z]{1,12})?:$")
_BEST_REPEATED = re.compile(r"[Bb]est iteration(?: is)?:$")  # LightGBM and XGBoost
_HEADING_WORDS = re.compile(r"(?i)train\w*|results?|summary|metrics|stats|at|on|set|end|of")


def learn(shape: LineShape) -> Action | None:
    line = shape.body
    if _BEST_REPEATED.search(line):
        return _setting({"is_repeated": True})
    if _PHASE.match(line):
        return _setting({"phase": held_out_phase(line)})
    if not re.search(r"\d|(?i:nan|inf)|:$", line):
        return None  # a rule or a remark may stand between a heading and its values
    epoch = match[1] if (match := _EPOCH.match(line)) else None
    step, phase = None, None
    if may_have_position(line) and not quotes_values(line):
        counters = counters_in(line)
        words = [word for word in WORD.findall(counters.rest) if not held_out_phase(word)]
        if all(map(_HEADING_WORDS.fullmatch, words)) and (counters.epoch or counters.step):
            is_named = WORD.search(line)
            epoch, step = counters.epoch, counters.step if is_named else None
            phase = held_out_phase(counters.rest)
    get = getter(epoch, step)

    def read(log: RankLog, numbers: Numbers) -> None:
        log.memory.pop("heading", None)
        if epoch:
            log.memory["epoch"] = get(numbers)[0]
        if step or phase:
            log.memory["heading"] = {"phase": phase, "step": step and get(numbers)[1]}

    return read


def _setting(heading: dict[str, object]) -> Action:
    def read(log: RankLog, _numbers: Numbers) -> None:
        log.memory["heading"] = heading

    return read
