"""YAML 1.2 or JSON text into plain values.

Values are built here from the parser's events. That bounds aliases and nesting before they cost
anything, keeps dates, `no` and `1:00:00` as text, and gives every refusal a line.
"""

import json
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any

import yaml

from clusters.text import CURLY_QUOTES, MAX_FILE_BYTES, LineError, line_at, shown

MAX_DEPTH = 32
MAX_VALUES = 2_000_000  # in one file, with each YAML alias counted as what it stands for

# Given the keys that lead to a value: is it text, even when it looks like a number?
IsText = Callable[[tuple[str, ...]], bool]
# For each mapping, by its id(), the line of each of its keys.
KeyLines = dict[int, dict[str, int]]

_PARSER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
_INTEGER = re.compile(r"[-+]?[0-9]{1,100}")
_BASED = re.compile(r"0o[0-7]{1,100}|0x[0-9a-fA-F]{1,100}")
_FLOAT = re.compile(r"[-+]?(\.[0-9]+|[0-9]+(\.[0-9]*)?)([eE][-+]?[0-9]+)?")
_NOT_FINITE = re.compile(r"[-+]?\.(inf|Inf|INF)|\.(nan|NaN|NAN)")
_NULLS = {"", "~", "null", "Null", "NULL"}
_BOOLEANS = {"true", "True", "TRUE", "false", "False", "FALSE"}
_TEXT_TAGS = {"!", "tag:yaml.org,2002:str"}
_TAGS = {f"tag:yaml.org,2002:{name}" for name in ("int", "float", "bool", "null", "map", "seq")}


def read_yaml(text: str, is_text: IsText) -> Any:
    if re.match(r"(?>(?:\s++|//.*+)*)[{\[]", text):
        # JSON is also YAML, so whatever is wrong with it is found again below, with its line.
        with suppress(ValueError, RecursionError):
            return read_json(re.sub(r"(?m)^[ \t]*+//.*", "", text))
    return _build(text, is_text)[0]


def read_yaml_list(text: str, is_text: IsText) -> list[tuple[int, object]]:
    """The entries of a file that is one list, each with its line."""
    entries, lines = _build(text, is_text)
    if not isinstance(entries, list | None):
        raise ValueError(f"expected a list, each entry starting with '- ', not {shown(entries)}")
    return list(zip(lines, entries or [], strict=True))


def read_yaml_with_lines(text: str, is_text: IsText) -> tuple[object, KeyLines]:
    key_lines: KeyLines = {}
    return _build(text, is_text, key_lines)[0], key_lines


def _build(
    text: str, is_text: IsText, key_lines: KeyLines | None = None
) -> tuple[object, list[int]]:
    builder = _Builder(yaml.parse(text, _PARSER), is_text, key_lines)
    try:
        return builder.document(), builder.entry_lines
    except yaml.MarkedYAMLError as error:
        raise _syntax_error(error, text) from None
    except yaml.reader.ReaderError as error:
        character = chr(error.character)
        cause = f"holds the control character {character!a}. Remove it"
        raise LineError(line_at(text, text.find(character)), cause) from None


def read_json(text: str) -> Any:
    check_json_size(text)
    return JSON.decode(text)


def check_json_size(text: str) -> None:
    """Before decoding, which takes up to forty times the text's memory."""
    if max(text.count(","), text.count("[") + text.count("{")) > MAX_VALUES:
        raise ValueError(f"has more than {MAX_VALUES:,} values")


def scalar(text: str) -> object:
    """What YAML 1.2's core schema makes of an unquoted value."""
    if text in _NULLS:
        return None
    if text in _BOOLEANS:
        return text[0] in "tT"
    if _INTEGER.fullmatch(text):
        return int(text)
    if _BASED.fullmatch(text):
        return int(text, 0)
    if _NOT_FINITE.fullmatch(text):
        return float(text.replace(".", ""))
    return float(text) if _FLOAT.fullmatch(text) else text


def _without_duplicates(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    mapping = {}
    for key, value in pairs:
        if key in mapping:
            raise ValueError(f"{shown(key)} is given twice")
        mapping[key] = value
    return mapping


JSON = json.JSONDecoder(object_pairs_hook=_without_duplicates)


class _Builder:
    def __init__(self, events: Iterator[Any], is_text: IsText, key_lines: KeyLines | None) -> None:
        self.key_lines = key_lines
        self.events = events
        self.is_text = is_text
        self.anchors: dict[str, tuple[object, int, int]] = {}
        self.entry_lines: list[int] = []
        self.values = 0
        self.characters = 0

    def document(self) -> object:
        found = None
        for event in self.events:
            if isinstance(event, yaml.NodeEvent):
                value = self._value(event, ())
                if found is not None and value is not None:
                    raise _at(event, "a second document starts here. Keep one in each file")
                found = found if value is None else value
        return found

    def _value(self, event: Any, path: tuple[str, ...], *, is_key: bool = False) -> object:
        if path == ("",):
            self.entry_lines.append(event.start_mark.line + 1)
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in self.anchors:
                raise _at(event, f"*{event.anchor} names no earlier anchor. Quote it if it is text")
            value, values, characters = self.anchors[event.anchor]
            self._count(event, values, characters)
            return value
        if len(path) > MAX_DEPTH:
            raise _at(event, f"nested more than {MAX_DEPTH} levels deep")
        if event.tag and event.tag not in _TAGS | _TEXT_TAGS:
            raise _at(event, f"the tag {shown(event.tag)} is not supported. Quote it if it is text")
        values, characters = self.values, self.characters
        self._count(event, 0 if is_key else 1, len(getattr(event, "value", "")))
        if isinstance(event, yaml.ScalarEvent):
            value = self._scalar(event, path, is_key)
        elif isinstance(event, yaml.SequenceStartEvent):
            value = [self._value(item, (*path, "")) for item in self._children()]
        else:
            value = self._mapping(path)
        if event.anchor:
            self.anchors[event.anchor] = value, self.values - values, self.characters - characters
        return value

    def _count(self, event: Any, values: int, characters: int) -> None:
        self.values += values
        self.characters += characters
        if self.values > MAX_VALUES or self.characters > MAX_FILE_BYTES:
            limit = f"{MAX_VALUES:,} values or {MAX_FILE_BYTES >> 20} MB"
            raise _at(event, f"the file passes {limit} here, counting what its aliases stand for")

    def _children(self) -> Iterator[Any]:
        while not isinstance(event := next(self.events), yaml.CollectionEndEvent):
            yield event

    def _scalar(self, event: Any, path: tuple[str, ...], is_key: bool) -> object:
        text: str = event.value
        if event.tag in _TEXT_TAGS or (event.style and not event.tag):
            return text
        text = text.rstrip("\u00a0")
        if text.startswith(tuple(CURLY_QUOTES)):
            raise _at(event, f'{text[0]} is a curly quote. Write a straight one (")')
        if is_key and text.startswith("\u00a0"):
            raise _at(event, "indented with no-break spaces. Use ordinary spaces")
        return text if is_key or (text not in _NULLS and self.is_text(path)) else scalar(text)

    def _mapping(self, path: tuple[str, ...]) -> dict[str, object]:
        mapping: dict[str, object] = {}
        lines: dict[str, int] = {}
        if self.key_lines is not None:
            self.key_lines[id(mapping)] = lines
        for event in self._children():
            key = self._value(event, (*path, ""), is_key=True)
            if not isinstance(key, str):
                raise _at(event, "a key must be text. Quote a value that starts with {{")
            if key in lines:
                raise _at(event, f"{shown(key)} is already given on line {lines[key]}")
            lines[key] = event.start_mark.line + 1
            if key != "<<" or event.style:
                mapping[key] = self._value(next(self.events), (*path, key))
                if mapping[key] is None and not event.style and re.search("[:=]", key):
                    raise _at(event, f"{shown(key)} has no value. Write name: value, with a space")
                continue
            merged = self._value(next(self.events), (*path, ""))
            for base in merged if isinstance(merged, list) else [merged]:
                if not isinstance(base, dict):
                    raise _at(event, "<< merges mappings only")
                mapping.update({name: item for name, item in base.items() if name not in mapping})
        return mapping


def _at(event: Any, cause: str) -> LineError:
    return LineError(event.start_mark.line + 1, cause)


def _syntax_error(error: yaml.MarkedYAMLError, text: str) -> LineError:
    lines = text.rstrip("\n").split("\n")
    marks = [mark for mark in (error.problem_mark, error.context_mark) if mark]
    numbers = [min(mark.line + 1, len(lines)) for mark in marks] or [1]
    if "nesting depth" in str(error.problem):  # libyaml looked ahead, to its own limit
        return LineError(numbers[0], f"nested more than {MAX_DEPTH} levels deep")
    # A key whose colon is followed by the wrong space shows only on the next line.
    for number in [*numbers, max(1, numbers[0] - 1)]:
        line = lines[number - 1]
        if line.startswith(("```", "//")):
            return LineError(number, f"{shown(line)} is not YAML or JSON. Remove the line")
        if re.match(r" *\t", line):
            return LineError(number, "indented with a tab. YAML needs spaces")
        if re.search(f"[{CURLY_QUOTES}]", line):
            return LineError(number, 'has curly quotes. Write straight ones (")')
        if "\u00a0" in line:
            return LineError(number, "has no-break spaces. Use ordinary spaces")
    cause = str(error.problem)
    if error.context:
        cause += f" ({error.context} from line {numbers[-1]})"
    advice = "Check the indentation, and quote a value that holds ': ' or starts with a symbol"
    return LineError(numbers[0], f"{cause}. {advice}")
