"""Where a line says that training has got to."""

import re
from typing import NamedTuple

_COUNT = r"(?P<count>[0-9]+(?:\u2019[0-9]+)*)"
_OF = r"(?: {0,8}(?:/|of) {0,12}(?P<total>[0-9]+(?:\u2019[0-9]+)*))?"
_GLOBAL_STEPS = "global[_ ]step|num_updates|total[_ ](?:time)?steps|(?:num_)?timesteps?"
_STEPS = "step|iter(?:ation)?|itr?|updates?"


def _named(words: str, fraction: str = "") -> re.Pattern[str]:
    """`step 3`, `Step [3/9]` and `Iter(val) [3/9]`, with the words that tie them to a name."""
    return re.compile(
        r"(?P<link> (?:after|at|for|in|on|of|@) (?:the )?(?:end of )?| ?\((?=\w+ \d+\)))?"
        rf"(?<![\w/-])(?<!per )(?<!best )(?:{words})(?:\((?P<phase>\w{{1,9}})\))?"
        rf"[\s:=#\[(]{{0,12}}{_COUNT}{fraction}{_OF}(?!\w|[.-]\w)",
        re.IGNORECASE,
    )


def _number_first(words: str) -> re.Pattern[str]:
    """`after 3 epochs`, and ESPnet's `3epoch` and `1-80batch`."""
    return re.compile(
        rf"(?:(?P<link> after )|(?<![\w.])(?:\d+-)?(?=\d+[a-z])){_COUNT} ?(?:{words})\b", re.I
    )


_EPOCHS = (
    _named("epoch|ep|round|episode", fraction=r"(?:\.\d+)?"),
    _number_first("epochs?|rounds|episodes"),
    re.compile(rf"(?<=Train): {_COUNT}(?= \[)"),  # timm
)
_OWN_STEPS = (_named(_GLOBAL_STEPS), _named(_STEPS))
_PLURAL_STEPS = _named("steps|iters")  # of an episode, they are its length
_BATCHES = (
    _named("(?:mini-?)?batch(?:_idx)?"),
    _number_first("steps|iterations|batch(?:es)?"),
    # Unnamed: "[100/600]", "[100/600 (17%)]", or "100/600" at the start or just after the epoch.
    # "(0/4)" before the epoch is a rank.
    re.compile(rf"[\[ ]{_COUNT}/ {{0,8}}(?P<total>\d+)(?:(?: \( *[\d.]+%\))?\]| batches)"),
    re.compile(
        rf"(?:^(?!\(\d+/\d+\) +\0)|(?<=\0 ))[\s\]):,(]{{0,12}}{_COUNT} ?/ ?(?P<total>\d+)(?![\w./])"
    ),
)
# "[epoch, batch]" and "[epoch/epochs][batch/batches]"
_BOTH = re.compile(rf"\[(?P<epoch>\d+)(?:, {{1,8}}|/\d+\] ?\[ {{0,8}}){_COUNT}{_OF}\]")
# "accuracy over epoch: 0.71"
_OVER_AN_EPOCH = re.compile(r"(?i) (?:(?:over|for|per)(?: the| this)?|this) epoch(?=: *\d+\.\d)")
_BOOSTING_ROUND = re.compile(r"(?:\[(\d+)\]|(\d+):)(?=\t)")  # XGBoost, LightGBM and CatBoost
_CUE = re.compile(r"step|iter|\bitr?\b|update|batch|ep(?:och|isode|\b|\d)|round|\d(?:/|, |.\t)")
_VALUE_FOLLOWS = re.compile(r"\)? ?(?:[:=]|is|was):? *(?:\d|nan|inf|tensor)")


class Counters(NamedTuple):
    epoch: str | None
    step: str | None
    total: str | None  # steps in an epoch
    rest: str  # the line without them


def may_have_position(line: str) -> bool:
    """A quick look that rules out most ordinary text."""
    return bool(_CUE.search(line.lower()))


def counters_in(line: str) -> Counters:
    if match := _BOOSTING_ROUND.match(line):
        return Counters(None, match[1] or match[2], None, f"|{line[match.end() :]}")
    epoch = step = total = None
    line = _OVER_AN_EPOCH.sub("", line)
    plural = () if "episode" in line.lower() else (_PLURAL_STEPS,)
    if match := next(filter(None, (pattern.search(line) for pattern in _EPOCHS)), None):
        epoch, line = match["count"], _without(match, "\0")
    elif match := _BOTH.search(line):
        return Counters(match["epoch"], match["count"], match["total"], _without(match, "|"))
    for pattern in (*_OWN_STEPS, *plural, *_BATCHES):
        if match := pattern.search(line):
            line = _without(match, "|")
            if step is None:
                step, total = match["count"], match.groupdict().get("total")
    return Counters(epoch, step, total, line.replace("\0", "|"))


def _without(match: re.Match[str], mark: str) -> str:
    before, after = match.string[: match.start()], match.string[match.end() :]
    parts = match.groupdict()
    if parts.get("link") and _VALUE_FOLLOWS.match(after):  # "Loss after epoch 1: 0.5"
        return f"{mark} {before}{after.removeprefix(')')}"
    phase = f" {parts['phase']}:" if parts.get("phase") else ""
    return f"{before}{phase} {mark} {after}"
