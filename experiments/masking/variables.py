"""Which values of an experiment's `env` are credentials, by their names or their form."""

import json
import re
from collections.abc import Iterator
from urllib.parse import quote, unquote

from experiments.masking import shapes

SHORTEST = 6  # hiding a shorter password would mask ordinary words, and so reveal it

_PASSWORD = re.compile(r"PASS(?:WORD|WD|PHRASE|CODE)|SECRET|(?:^|_)PIN$")
_CREDENTIAL = re.compile(
    r"(?:TOKEN|KEY|CREDENTIALS?|WEBHOOK(?:_URL)?|COOKIE)(?:_|$|\d)"
    r"|(?:^|_)(?:PASS|PWD|PW|PAT|AUTH|CREDS?)(?:_|$)"
)
# The name of a place or a setting, or one of machine learning's own tokens and keys
_SETTING = re.compile(
    r"_(?:FILE|PATH|DIR|NAME|TYPE|MODE|METHOD|USER|USERNAME|HOST|FORMAT|COLUMN|FIELD)$"
    r"|(?:^|_)(?:[BE]OS|PAD|UNK|SEP|CLS|MASK|STOP|START|END|SPECIAL|PLACEHOLDER)_TOKEN"
    r"|(?:^|_)(?:SORT|METRIC|MONITOR|LOSS|LABEL|TARGET|TEXT|IMAGE|INPUT|OUTPUT|DATA|DATASET|MODEL"
    r"|CONFIG|CACHE|SPLIT|GROUP|TASK|S3|OBJECT|PUBLIC)_KEY$"
)
_IDENTIFIER = re.compile(r"COMMIT|SHA|REV|HASH|DIGEST|CHECKSUM|MD5|VERSION|NAME|MODEL|RUN|_ID$")


def secrets_in(name: str, value: str) -> Iterator[str]:
    """The spellings in which a program may print what is secret in this variable."""
    data = value.encode(errors="replace")
    found = [value.strip()] if _is_secret(name.upper(), data.strip()) else []
    found += [data[a:b].decode(errors="replace") for (a, b), valid in shapes.find(data) if valid]
    for secret in found:
        if len(secret) >= SHORTEST:
            yield from (secret, json.dumps(secret)[1:-1], repr(secret)[1:-1])
            yield from (quote(secret, safe="", errors="replace"), secret.replace("'", r"'\''"))
            if len(plain := unquote(secret)) >= SHORTEST:
                yield plain
            yield from (line for line in secret.splitlines() if len(line) >= 16)


def _is_secret(name: str, value: bytes) -> bool:
    if shapes.is_setting(value):
        return False
    if _PASSWORD.search(name) and not _SETTING.search(name):
        return True
    if _CREDENTIAL.search(name) and not _SETTING.search(name):
        return not shapes.is_number(value) or (value.isdigit() and len(value) >= 12)
    is_opaque = re.fullmatch(rb"(?:\w{1,12}[_-])?[A-Za-z0-9+/]{24,}={0,2}", value)
    has_digits = len(re.findall(rb"\d+", value)) >= 2
    return bool(is_opaque and has_digits and shapes.is_random(value)) and not _IDENTIFIER.search(
        name
    )
