"""A log repeats a few shapes of line, which differ only in their numbers.

`split` separates the numbers of many lines from their shapes, with numpy. A format then studies
each shape once, as a `LineShape`: text in which number 3 of the line is written 900003, or
900003.5 if it has a point or an exponent. So a format is written with ordinary regular
expressions, and what they capture says which numbers to take from every line of that shape.
"""

import re
from collections.abc import Callable, Sequence
from itertools import count
from operator import itemgetter
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

MISSING = "-1"  # ends each line's numbers, and stands for a counter that it lacks
THOUSANDS = "\u2019"  # in a shape's text, a comma that exactly three digits follow

Numbers = Sequence[str]  # as they were printed
Getter = Callable[[Numbers], Numbers]
T = TypeVar("T")

# In a key, a number is "0", with a mark for each point and exponent.
_POINT, _EXPONENT, _COMMA = 1, 2, 3
_NUMBER = re.compile("[0\x01\x02]+")
_FRACTION = re.compile("0?\x01\x02?|0\x02")
_NAME = re.compile(
    r"(?<![\w\x01\x02])[A-Za-z][\w/@.\x01\x02-]*(?:(?<=\x01):(?:\x01|0\x01(?=:)))?"
)  # mAP@.5:.95
_NO_NAME = re.compile(
    r"(?i)(?:step|iter(?:ation)?|itr?|epoch|ep|round|batch|episode)0(?:/0)?"
    r"|.*\.(?:pth?|ckpt|h0|png|jpe?g|npy|wav|tar)"
)
_PLACEHOLDER = re.compile(r"9(\d{5})")
_IN_TEXT = re.compile(r"v?9(\d{5})(?:\.5)?")


def split(text: str) -> tuple[list[bytes], list[str]]:
    """For each line, the key of its shape, and its numbers with spaces between them."""
    data = text.encode().translate(None, b"\0\1\2\3")
    octets = np.frombuffer(b"\0" * 4 + data + b"\0" * 4, np.uint8)
    digit, lower = octets - ord("0") < 10, octets | 32
    sign = (octets == ord("-")) | (octets == ord("+"))
    after_digit, before_digit = _shifted(digit, 1), _shifted(digit, -1)
    exponent = (lower == ord("e")) & (before_digit | _shifted(sign & before_digit, -1))
    point = (octets == ord(".")) & (before_digit | after_digit & _shifted(exponent, -1))
    exponent &= after_digit | _shifted(point, 1)
    in_word = _shifted(digit | (lower - ord("a") < 26), 1)
    sign &= _shifted(exponent, 1) | (before_digit | _shifted(point, -1)) & ~in_word
    number = digit | point | exponent | sign
    after_number = _shifted(number, 1)
    comma = (octets == ord(",")) & after_digit & before_digit
    comma &= _shifted(digit & before_digit & ~_shifted(digit, -2), -2)

    keys = octets * ~(number | comma) + _byte(ord("0"), number & ~(after_number | point))
    keys += _byte(_POINT, point) + _byte(_EXPONENT, exponent) + _byte(_COMMA, comma)
    newline = octets == ord("\n")
    numbers = octets * (number | newline) + _byte(ord(" "), after_number & ~(number | newline))
    rows = numbers.tobytes().translate(None, b"\0").decode() + "\n"
    return (
        keys.tobytes().translate(None, b"\0").split(b"\n"),
        rows.replace("\n", f" {MISSING}\n").split("\n")[:-1],
    )


def _shifted(mask: NDArray[np.bool_], places: int) -> NDArray[np.bool_]:
    """Item i is the mask's item i - places."""
    return np.concatenate((mask[-places:], mask[:-places]))


def _byte(value: int, where: NDArray[np.bool_]) -> NDArray[np.uint8]:
    return where.view(np.uint8) * np.uint8(value)


def numbers_in_names(key: str) -> list[int]:
    """Which of a line's numbers are parts of names, like top1, and so belong to its shape."""
    places = {match.start(): index for index, match in enumerate(_NUMBER.finditer(key))}
    return [
        places[number.start()]
        for name in _NAME.finditer(key)
        if _NUMBER.search(name[0]) and not _NO_NAME.fullmatch(name[0])
        for number in _NUMBER.finditer(key, *name.span())
    ]


def shape_text(key: str, in_names: dict[int, str]) -> str:
    indices = count()

    def written(number: re.Match[str]) -> str:
        if (index := next(indices)) in in_names:
            return in_names[index]
        if number[0] == "0":
            return f"9{index:05}"
        return f"9{index:05}.5" if _FRACTION.fullmatch(number[0]) else f"v9{index:05}"

    return _NUMBER.sub(written, key).replace(chr(_COMMA), THOUSANDS).rstrip()


def getter(*captured: str | None) -> Getter:
    """A function that takes from a line the numbers that were captured from its shape."""
    places = [[int(index) for index in _PLACEHOLDER.findall(text or "")] for text in captured]
    if any(len(its) != 1 for its, text in zip(places, captured, strict=True) if text):
        # "1,200" is two numbers of the line, and "nan" is none.
        return lambda numbers: [
            "".join(numbers[index] for index in its) or text or MISSING
            for its, text in zip(places, captured, strict=True)
        ]
    indices = [its[0] if its else -1 for its in places]
    if len(indices) == 1:
        return itemgetter(slice(indices[0], indices[0] + 1 or None))
    return itemgetter(*indices) if indices else itemgetter(slice(0))


def as_printed(text: str, numbers: Numbers) -> str:
    """Part of a shape's text, with one line's numbers in it."""
    return _IN_TEXT.sub(
        lambda found: numbers[index] if (index := int(found[1])) < len(numbers) else found[0], text
    )


def whole(number: str) -> int:
    """A counter that was captured as digits alone."""
    return int(number[:15])


class LineShape:
    """`body` is the text after a logger's prefix or the script's own label, like `[3] `."""

    def __init__(self, text: str, prefix: str, label: str | None, body: str) -> None:
        self.text, self.prefix, self.label, self.body = text, prefix, label, body
        self.is_read_alone = False  # a format takes values from it, outside any report
        self._studied: dict[object, Any] = {}

    def studied(self, study: Callable[["LineShape"], T]) -> T:
        """`study(self)`, which is worked out once."""
        if study not in self._studied:
            self._studied[study] = study(self)
        result: T = self._studied[study]
        return result

    def with_body(self, body: str) -> "LineShape":
        return LineShape(body, "", None, body)
