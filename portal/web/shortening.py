"""Long texts of one column, cut so that what tells them apart stays."""

import re
from collections import Counter
from collections.abc import Iterable
from itertools import groupby

ELLIPSIS = "…"

_PART = re.compile(r"[^\W_]+(?:\.\d+)?[\W_]*|[\W_]+")


def shorten_all(texts: Iterable[str], length: int) -> dict[str, str]:
    """By text. Texts that differ are never cut to the same."""
    distinct = set(texts)
    if all(len(text) <= length for text in distinct):
        return {text: text for text in distinct}
    long = {text: _PART.findall(text) for text in distinct if len(text) > length}
    shared = set.intersection(*map(set, long.values())) if len(long) > 1 else set()
    short = {text: text for text in distinct}
    short |= {text: _cut_middle(_without(it, shared, length), length) for text, it in long.items()}
    uses = Counter(short.values())
    for cut in (cut for cut, count in uses.items() if count > 1):
        short |= _around_differences([text for text in distinct if short[text] == cut], length)
    return short


def _without(parts: list[str], shared: set[str], length: int) -> str:
    """Leaves out stretches that all texts have, the longest first, until it fits."""
    stretches = [(is_shared, "".join(it)) for is_shared, it in groupby(parts, shared.__contains__)]
    kept = [text for _, text in stretches]
    for place in sorted(range(len(kept)), key=lambda it: -len(kept[it])):
        if stretches[place][0] and (excess := sum(map(len, kept)) - length) > 0:
            kept[place] = _cut_middle(kept[place], max(len(kept[place]) - excess, 7))
    return "".join(kept)


def _cut_middle(text: str, length: int) -> str:
    if len(text) <= length:
        return text
    head = (length - 1) // 2
    return text[:head] + ELLIPSIS + text[len(text) - (length - 1 - head) :]


def _around_differences(texts: list[str], length: int) -> dict[str, str]:
    start = next(
        (at for at, signs in enumerate(zip(*texts, strict=False)) if len(set(signs)) > 1), 0
    )
    start = max(start - length // 4, 0)
    cut = {
        text: ELLIPSIS * bool(start)
        + text[start:][:length]
        + ELLIPSIS * bool(text[start + length :])
        for text in texts
    }
    return cut if len(set(cut.values())) == len(texts) else {text: text for text in texts}
