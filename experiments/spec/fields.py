"""The field types of an experiment file. Each accepts any spelling that is unambiguous."""

import re
from collections.abc import Callable, Iterable
from typing import Annotated, Any

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PlainSerializer,
    model_validator,
)

from clusters.text import CURLY_QUOTES, nearest, shown, unix_lines
from experiments.spec.limits import MAX_NAME, MAX_RUNS, MAX_TEXT
from experiments.spec.units import read_duration, read_memory, write_duration


def plain_key(key: str) -> str:
    return key.strip().lower().replace("-", "_").replace(" ", "_")


class Section(BaseModel):
    """A mapping of the experiment file. A key left blank counts as not given."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _tidy_keys(cls, value: object) -> object:
        if not isinstance(value, dict):
            return value
        tidy: dict[str, object] = {}
        for typed, item in value.items():
            key = plain_key(typed)
            if key in tidy:
                raise ValueError(f"{shown(key)} is given twice, in different spellings")
            tidy[key] = item
        return {
            key: item
            for key, item in tidy.items()
            if key not in cls.model_fields or not _is_blank(item)
        }


def _is_blank(item: object) -> bool:
    return item is None or (isinstance(item, str) and not item.strip())


def as_text(value: object) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    if not isinstance(value, str | int | float):
        raise ValueError(f"expected text, not {shown(value)}")
    if len(text := str(value)) > MAX_TEXT:
        raise ValueError(f"is longer than {MAX_TEXT:,} characters")
    return text


def one_line(value: object, longest: int = 1000) -> str:
    text = as_text(value).strip()
    if not text:
        raise ValueError("is empty")
    if len(text) > longest:
        raise ValueError(f"is longer than {longest:,} characters")
    if found := re.search("[\0-\x1f\x7f-\x9f\u2028\u2029]", text):
        raise ValueError(f"must be one line without control characters, but holds {found[0]!a}")
    return text


def _word(text: str) -> str:
    if re.search(rf"^-|[\s{CURLY_QUOTES}]", text):
        raise ValueError(f"{shown(text)} must be one word, with no leading dash or curly quote")
    return text


def _number(value: object) -> object:
    if isinstance(value, bool):
        raise ValueError(f"expected a number, not {shown(value)}")
    return value


def choice(names: Iterable[str], **aliases: str) -> BeforeValidator:
    known = {name: name for name in names}

    def read(value: object) -> str:
        typed = as_text(value).strip().lower()
        if found := (known | aliases).get(typed):
            return found
        hint = f" Did you mean {close}?" if (close := nearest(typed, known)) else ""
        raise ValueError(f"{shown(value)} is not one of {', '.join(known)}.{hint}")

    return BeforeValidator(read)


def listed(split: Callable[[str], list[str]]) -> BeforeValidator:
    """Lets one piece of text stand for a list."""

    def read(value: object) -> object:
        return split(as_text(value)) if isinstance(value, str | int | float) else value

    return BeforeValidator(read)


def words(text: str) -> list[str]:
    return text.replace(",", " ").split()


def module_names(text: str) -> list[str]:
    """They may have been pasted with the `module load` of a script."""
    return words(re.sub(r"(?<![^\s;])module\s+(load|add)\s|;|&&", " ", text))


def lines(text: str) -> list[str]:
    return [line for line in unix_lines(text).split("\n") if line.strip()]


def _switched(value: Any) -> Any:
    if isinstance(value, dict | Section):
        return value
    typed = str(value).strip().lower()
    if typed not in ("true", "yes", "on", "false", "no", "off"):
        raise ValueError(f"expected true, false or a mapping of settings, not {shown(value)}")
    return {} if typed in ("true", "yes", "on") else None


SWITCH = BeforeValidator(_switched)  # a section that may also be written true or false
NUMBER = BeforeValidator(_number)
_AS_CLOCK = PlainSerializer(write_duration)

Text = Annotated[str, BeforeValidator(as_text)]
Script = Annotated[str, BeforeValidator(lambda value: unix_lines(as_text(value)).strip())]
Line = Annotated[str, BeforeValidator(lambda value: one_line(value))]
Name = Annotated[str, BeforeValidator(lambda value: one_line(value, MAX_NAME))]
Word = Annotated[Name, AfterValidator(_word)]
Flag = Annotated[bool, BeforeValidator(lambda it: it.strip() if isinstance(it, str) else it)]
Count = Annotated[int, Field(ge=1, le=MAX_RUNS), NUMBER]
CountOrZero = Annotated[int, Field(ge=0, le=MAX_RUNS), NUMBER]
Walltime = Annotated[int, BeforeValidator(lambda value: read_duration(value)), _AS_CLOCK]
Seconds = Annotated[int, BeforeValidator(lambda value: read_duration(value, "s")), _AS_CLOCK]
Memory = Annotated[int, BeforeValidator(read_memory), PlainSerializer(lambda size: f"{size}M")]
