"""Other ways of saying which set a value was measured on, reworded as `val loss: 0.5`."""

import re

from experiments.readers.printed.names import (
    NAME,
    NUMBER,
    PHASES,
    NameRole,
    held_out_phase,
    role_of,
)

_PHASE = "(?i:{})".format("|".join(sorted(PHASES, key=len, reverse=True)))
_START = r"(?<![\w/@.-])"
_VALUE = rf"{NUMBER}%?(?![\w.])"
# "LOSS train 1.0 valid 2.0" and "loss (train: 1.0, val: 2.0)"
_SET_VALUE = re.compile(rf"({_PHASE}) ?[:= ] *({_VALUE})")
_METRIC_FIRST = re.compile(rf"{_START}({NAME})((?:[\s:,|/(\[-]{{1,6}}{_SET_VALUE.pattern})+)")
# "train/val loss: 1.0/2.0" and "loss (train/val): 1.0/2.0"
_SETS = r"[A-Za-z]{1,12}(?: ?/ ?[A-Za-z]{1,12})+"
_SLASHES = re.compile(
    rf"{_START}(?:(?P<before>{_SETS}) )?(?P<name>{NAME})(?: ?\(?(?P<after>{_SETS})\)?)? ?[:= ] *"
    rf"(?P<numbers>{_VALUE}(?: ?/ ?{_VALUE})+)"
)
# "Accuracy of the network on the 10000 test images: 54 %" and "loss (val): 0.5"
_SET_AFTER = re.compile(
    rf"{_START}({NAME})(?:(?: of(?: the)? \w+)? on(?: the)?(?: \d+)? ({_PHASE})(?: \w+)??"
    rf"| ?[(\[]({_PHASE})[)\]])(?=(?: is)? ?[:= ] *{_VALUE})"
)
_LIGHTGBM = re.compile(rf"{_START}(\w+)'s (?:({_PHASE}) )?({NAME}): ({NUMBER})(?: \+ {NUMBER})?")
_MEGATRON_SET = re.compile(rf"validation loss .* (?:on|for) ({_PHASE}) (?:set|data)")
_CAFFE_SET = re.compile(r"(Test) net output #\d+:| \(\* [\d.]+ = [\d.]+ loss\)")
# "loss 0.5 (train), 0.6 (val)"
_VALUE_SET = re.compile(rf"({_VALUE}) ?[(\[]({_PHASE})[)\]]")
_SET_LAST = re.compile(
    rf"{_START}({NAME}) ?[:= ] *((?:{_VALUE_SET.pattern}(?:[\s,/|]+(?=\d|nan))?)+)"
)
# "loss (for one batch): 0.5"
_ASIDE = re.compile(
    rf"{_START}({NAME}) ?\((?:for one batch|(?:m[ia]cro )?avg|mean|average|%)\)"
    rf"(?= ?[:= ] *{_VALUE})"
)


def reworded(text: str) -> str:
    if "'s " in text:
        text = _lightgbm(text)
    text = _MEGATRON_SET.sub(r"\1", text).replace("loss value:", "loss:")
    text = text.replace("ppl value:", "ppl:")
    text = _CAFFE_SET.sub(r"\1", text)
    text = _ASIDE.sub(lambda m: m[1] if role_of(m[1]) is NameRole.METRIC else m[0], text)
    if re.search(r"\d%? ?/ ?\d", text):
        text = _SLASHES.sub(_one_for_each_slash, text)
    if re.search(_PHASE, text):
        if _sets_follow_values(text):
            text = _SET_LAST.sub(_each_set_first, text)
        text = _SET_AFTER.sub(_set_first, text)
        text = _METRIC_FIRST.sub(_one_for_each_set, text)
    return text


def _sets_follow_values(text: str) -> bool:
    """Not so in "[train] loss 0.5 [val] loss 0.6", nor in "loss 0.5 [val] loss 0.6"."""
    before, *others = _VALUE_SET.split(text)
    if not others or re.search(rf"(?<![A-Za-z]){_PHASE}(?![A-Za-z])", before):
        return False
    return not held_out_phase(others[1]) or not re.match(r":? *[A-Za-z]", others[-1])


def _lightgbm(text: str) -> str:
    """`valid_1's l2` becomes `val_l2`, unless there are several such sets to tell apart."""
    numbered = {found[0] for found in _LIGHTGBM.findall(text) if found[0].startswith("valid_")}

    def named(match: re.Match[str]) -> str:
        name = "val" if {match[1]} == numbered else match[2] or match[1]
        return f"{PHASES.get(name, name)}_{match[3]}: {match[4]}"

    return _LIGHTGBM.sub(named, text)


def _one_for_each_slash(match: re.Match[str]) -> str:
    sets = re.findall(r"\w+", match["before"] or match["after"] or "")
    numbers = match["numbers"].replace(" ", "").split("/")
    if len(sets) != len(numbers) or role_of(match["name"]) is not NameRole.METRIC:
        return match[0]
    return ", ".join(f"{s} {match['name']}: {n}" for s, n in zip(sets, numbers, strict=True))


def _set_first(match: re.Match[str]) -> str:
    if role_of(match[1]) is not NameRole.METRIC:
        return match[0]
    return f"{match[2] or match[3]} {match[1]}"


def _each_set_first(match: re.Match[str]) -> str:
    if role_of(match[1]) is not NameRole.METRIC or held_out_phase(match[1]):
        return match[0]
    return ", ".join(f"{s} {match[1]}: {number}" for number, s in _VALUE_SET.findall(match[2]))


def _one_for_each_set(match: re.Match[str]) -> str:
    if role_of(match[1]) is not NameRole.METRIC or held_out_phase(match[1]):
        return match[0]
    return ", ".join(f"{s} {match[1]}: {number}" for s, number in _SET_VALUE.findall(match[2]))
