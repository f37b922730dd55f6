"""The names and values in a line: `name=value`, `name: value` or `name value`."""

import re
from collections import Counter
from typing import NamedTuple

from experiments.readers.printed.names import (
    GROUPED_NUMBER,
    NAME,
    NUMBER,
    PHASES,
    WORD,
    WRAPPER,
    NameRole,
    held_out_phase,
    in_phase,
    is_about_training,
    role_of,
)
from experiments.readers.printed.phrases import reworded

MAX_WORDS = 4  # before the last word of a name

_PAIR = re.compile(
    rf"(?<![\w/@.-])(?!is\b|was\b)(?P<name>{NAME})"
    r"(?P<sign>(?: is| was)? {0,20}(?:[-=]>|[:=])\s{0,20}|(?: is| was)?\s{1,20})"
    rf"(?:{WRAPPER}|\[(?=\S{{1,40}}\]))?(?P<number>(?>{GROUPED_NUMBER}))(?P<percent> ?%)?"
    r"(?![\w/:]|[.-]\w|[,\u2019]\d| ?[*+] |(?<=\.)$)"
    rf"(?: ?\( *(?:(?i:avg|mean|average)[.:= ]+)?(?P<mean>{NUMBER})%?\))?"
)
_WORDS_BEFORE = re.compile(rf"(?:(?<![\w/@.'-])(?:[A-Za-z][\w-]*|[Aa]vg\.) ){{1,{MAX_WORDS}}}$")
_AVERAGES = {"avg", "average", "mean", "running", "current", "batch", "minibatch", "epoch", "last"}
# With these alone, a name leaves out its word for an average: "avg total loss" is total_loss.
_COMMON_QUALIFIERS = re.compile(
    "best|final|total|learning|grad|top-?[15]|lm|policy|value|generator|discriminator|[gd]|loss"
)
# Words of the sentence or units of the number before, which are no part of a name.
_NOT_IN_NAMES = re.compile(
    "the|an?|of|on|at|in|to|for|from|with|and|is|was|has|got|after|by|this|new|now|done|complete"
    "|ends?|[a-z]{2,}(?<!squar)(?<!weight)(?<!balanc)(?<!mask)(?<!smooth)(?<!reduc)(?<!spe)ed"
    "|results?|summary|stats|metrics?|info|model|set|step|steps|iter|iteration|round|episode"
    "|s|ms|secs?|seconds|min|mins|minutes|[kmg]i?b|batches|samples|examples|images|tokens|epochs"
    "|trainer|root|evaluation|evaluating|validating|validate|evaluate"
)
_STATED_PHASE = re.compile(r"(?i)\b(?:phase|split|mode|stage|subset)(?:=|: )'?(\w+)")
_FILE = re.compile(r"\.(?:py|cc|cpp|cu|pth?|ckpt|h5|png|jpe?g|npy|wav|tar)$")


class NamedValue(NamedTuple):
    number: str
    is_percent: bool = False
    mean: str | None = None  # the running mean of "0.52 (0.61)"


class NamedValues(NamedTuple):
    by_tag: dict[str, NamedValue]
    phase: str | None  # that the line as a whole is about
    lead: str  # the text before the first name
    other_text: str  # all that is no name or value


class _Pair(NamedTuple):
    gap: str  # between the pair before and this one's name
    words: list[str]
    match: re.Match[str]


def values_in(text: str, default_phase: str | None = None) -> NamedValues:
    """In "val loss: 1 acc: 2", the word `val` goes for both."""
    pairs, end = _pairs(reworded(text))
    values: dict[str, NamedValue] = {}
    lead = pairs[0].gap if pairs else end
    line_phase = held_out_phase(lead)
    if all(word.lower() in (*PHASES, "on", "the", "set", "data") for word in WORD.findall(end)):
        line_phase = line_phase or held_out_phase(end)
    if stated := _STATED_PHASE.search(text):
        line_phase = line_phase or held_out_phase(stated[1])
    if line_phase and "EMA" in lead:  # a second evaluation, of the averaged weights
        line_phase += "_ema"
    phase, is_borrowed = line_phase or default_phase, False
    plain = Counter((_own_phase(pair), _tag(pair, averages=False)) for pair in pairs)
    for index, pair in enumerate(pairs):
        if index and (held_out_phase(pair.gap) or is_about_training(pair.gap)):
            phase, is_borrowed = held_out_phase(pair.gap), False
        own, tag = _own_phase(pair), _tag(pair, averages=False)
        if plain[own, tag] > 1:  # "reward: 4, avg reward: 2.5"
            tag = _tag(pair, averages=True)
        if role_of(tag) is NameRole.BOOKKEEPING or not _is_value(pair, tag):
            if own and own != "train" and not index:  # "Eval samples: 90, loss: 0.5"
                phase = own
            continue
        if own:
            phase, is_borrowed = own, True
        elif is_borrowed and in_phase(phase, tag) in values:  # "Val loss: 2.0 | Loss: 1.0"
            phase = None
        if own or not is_borrowed or role_of(tag) is NameRole.METRIC:
            tag = in_phase(phase, tag)
        match = pair.match
        values.setdefault(tag, NamedValue(match["number"], bool(match["percent"]), match["mean"]))
    return NamedValues(values, line_phase, lead, " ".join([*(pair.gap for pair in pairs), end]))


def _pairs(text: str) -> tuple[list[_Pair], str]:
    """The pairs, and the text after the last."""
    pairs, end = [], 0
    for match in _PAIR.finditer(text):
        gap = text[end : match.start()]
        before = _WORDS_BEFORE.search(gap, max(len(gap) - 200, 0))
        words: list[str] = []
        for word in reversed(before[0].split() if before else []):
            if _NOT_IN_NAMES.fullmatch(word.lower()):
                break
            words.insert(0, word.lower().rstrip("."))
            gap = gap[: -len(word) - 1]
        pairs.append(_Pair(gap, words, match))
        end = match.end()
    return pairs, text[end:]


def _own_phase(pair: _Pair) -> str | None:
    return next((PHASES[word] for word in pair.words if word in PHASES), None)


def _tag(pair: _Pair, *, averages: bool) -> str:
    name = pair.match["name"].rstrip(".")
    name = name.lower() if pair.words or name[1:].islower() else name
    words = [word for word in pair.words if word not in PHASES]
    others = [word for word in words if word not in _AVERAGES]
    if not averages and all(map(_COMMON_QUALIFIERS.fullmatch, others)):
        words = others
    return "_".join([*words, name])


def _is_value(pair: _Pair, tag: str) -> bool:
    """Without `=` or `:`, any word before a number would do, so the name must be a known one."""
    name = pair.match["name"]
    if _FILE.search(name):
        return False
    if pair.match["sign"].strip() not in ("", "is", "was"):
        return True
    if role_of(tag) is NameRole.SCHEDULE:
        return role_of("_".join([*pair.words[-1:], name])) is NameRole.SCHEDULE and name not in (
            "to",
            "of",
            "by",
        )
    return role_of(tag) is role_of(name) is NameRole.METRIC
