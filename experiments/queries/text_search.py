"""Finding text in any letter case, alike on every database."""

import re
import unicodedata
from collections.abc import Iterable

from django.db.models import Q


def contains(fields: Iterable[str], word: str) -> Q:
    """Whether one of the fields holds the word.

    SQLite knows the case of ASCII letters alone, and so does PostgreSQL in the C locale. So the
    other letters are spelt out in a regular expression.
    """
    lookup = "icontains"
    if not word.isascii():
        lookup, word = "iregex", "".join(map(_spellings, unicodedata.normalize("NFC", word)))
    return Q(*((f"{field}__{lookup}", word) for field in fields), _connector=Q.OR)


def _spellings(letter: str) -> str:
    """A Mac writes an accent as a character of its own."""
    if letter.isascii():
        return re.escape(letter)
    cases = {letter, letter.lower(), letter.upper(), letter.casefold()}
    forms = cases | {unicodedata.normalize("NFD", it) for it in cases}
    return f"(?:{'|'.join(sorted(map(re.escape, forms)))})"
