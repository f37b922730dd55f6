"""Writes YAML 1.2. PyYAML's own writer follows YAML 1.1, which reads `1e-5` differently."""

import json
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

from experiments.spec import Spec, SpecError, loads
from experiments.spec.text import CURLY_QUOTES
from experiments.spec.yaml_reader import scalar

_WORD = re.compile(r"[A-Za-z_][\w./-]*", re.ASCII)
_PHRASE = re.compile(r"(?!.*(: |:$| #| $))[\w/~.].*")
_BLOCK_LEVELS = {"search": 3}  # below its levels, a key's value goes on one line


def dumps(document: Mapping[str, Any]) -> str:
    """Text that `experiments.spec.loads` reads back as the document."""
    order = ["name", "cluster", "project", "code", "command", "candle", *Spec.model_fields]
    keys = sorted(document, key=lambda key: [*order, key].index(key))
    text = "".join(
        f"{line}\n"
        for key in keys
        for line in _block(key, document[key], _BLOCK_LEVELS.get(key, 2))
    )
    with suppress(SpecError):
        if not document or loads(text) == document:
            return text
    return json.dumps(document, indent=2)  # as for a key of over 1,024 characters


def flow(value: object) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(f"{flow(key)}: {flow(it)}" for key, it in value.items()) + "}"
    if isinstance(value, list):
        return f"[{', '.join(map(flow, value))}]"
    if isinstance(value, str) and '"' in value and re.fullmatch(r"[ -&(-~]+", value):
        return f"'{value}'"
    if isinstance(value, str):
        return value if _WORD.fullmatch(value) and scalar(value) == value else quoted(value)
    return json.dumps(value)


def quoted(text: str) -> str:
    def is_safe(it: str) -> bool:
        return ord(it) > 0xFFFF or (it.isprintable() and it not in CURLY_QUOTES)

    written = json.dumps(text, ensure_ascii=False)
    return "".join(it if is_safe(it) else f"\\u{ord(it):04x}" for it in written)


def _block(key: str, value: object, levels: int) -> Iterator[str]:
    head = f"{flow(key)}:"
    if isinstance(value, dict) and value and levels > 1:
        yield head
        yield from (f"  {line}" for k, it in value.items() for line in _block(k, it, levels - 1))
    elif isinstance(value, list) and any(isinstance(it, dict) for it in value):
        yield head
        yield from (f"  - {flow(it)}" for it in value)
    elif not isinstance(value, str) or not value.replace("\n", "").isprintable():
        yield f"{head} {flow(value)}"
    elif "\n" in value and value == value.strip():
        yield f"{head} |-"
        yield from (f"  {line}" for line in value.split("\n"))
    else:
        # Other readers take 1:00:00 and 2024-03-01 for more than text.
        is_plain = _PHRASE.fullmatch(value) and not re.fullmatch(r"[\d:-]+", value)
        yield f"{head} {value if is_plain and scalar(value) == value else quoted(value)}"
