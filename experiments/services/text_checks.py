"""Checking what people type. Each function raises `SpecError` at `field`."""

from clusters.text import UNSTORABLE, unix_lines, unstorable
from experiments.spec import SpecError
from experiments.spec.fields import one_line


def clean_line(field: str, text: str, longest: int, what: str = "The name") -> str:
    try:
        return one_line(clean_text(field, text, longest, what), longest)
    except SpecError:
        raise
    except ValueError as error:
        raise SpecError.at(field, f"{what} {error}.") from None


def clean_text(field: str, text: str, longest: int, what: str = "The text") -> str:
    text = unix_lines(text).strip()
    if found := UNSTORABLE.search(text):
        raise SpecError.at(field, f"{what} {unstorable(found[0])}.")
    if len(text) > longest:
        message = f"{what} has {len(text):,} characters, and at most {longest:,} are kept."
        raise SpecError.at(field, message)
    return text
