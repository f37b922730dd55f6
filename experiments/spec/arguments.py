"""What `{{args}}` becomes, in each style that the key `args` can name."""

import json
import re
from collections.abc import Callable, Iterator, Mapping
from decimal import Decimal

DEFAULT_STYLE = "pairs"

# Text that Hydra's override grammar reads as itself: no number, keyword or special character.
_HYDRA_WORD = re.compile(r"(?!(?:true|false|null|inf|nan)\Z)(?:[a-z_/]|\.+/)[\w./-]*", re.A | re.I)
_HYDRA_KEY = re.compile(r"[A-Za-z_][\w-]*", re.A)


def argument_words(params: Mapping[str, object], style: str = DEFAULT_STYLE) -> list[str]:
    return [word for name, value in params.items() for word in STYLES[style](name, value)]


def written(value: object) -> str:
    """Text as it is, null as empty text, and anything else as JSON."""
    if value is None or isinstance(value, str):
        return value or ""
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))


def _option(name: str) -> str:
    """A name such as -n or --lr has its dashes already."""
    return name if name.startswith("-") else f"--{name}"


def _pairs(name: str, value: object) -> Iterator[str]:
    if value is not None:
        yield from (_option(name), written(value))


def _flags(name: str, value: object) -> Iterator[str]:
    if value is None or value is False:
        return
    items = [] if value is True else value if isinstance(value, list) else [value]
    if len(items) == 1 and isinstance(items[0], str) and items[0].startswith("-"):
        yield f"{_option(name)}={items[0]}"  # argparse would take it for another option
    else:
        yield from (_option(name), *map(_flag_value, items))


def _flag_value(value: object) -> str:
    if isinstance(value, float) and value < 0:  # argparse takes -1e-05 for an option
        return format(Decimal(repr(value)), "f")
    return written(value)


def _equals(name: str, value: object) -> Iterator[str]:
    if value is not None:
        yield f"{_option(name)}={value}"


def _hydra(name: str, value: object) -> Iterator[str]:
    # A whole mapping would be refused where its name is that of a config group.
    if isinstance(value, dict) and value and all(map(_HYDRA_KEY.fullmatch, value)):
        for key, inner in value.items():
            yield from _hydra(f"{name}.{key}", inner)
    else:
        yield f"{name}={_hydra_value(value)}"


def _hydra_value(value: object) -> str:
    if isinstance(value, list):
        return f"[{','.join(map(_hydra_value, value))}]"
    if isinstance(value, dict):
        pairs = (f"{_hydra_key(key)}:{_hydra_value(inner)}" for key, inner in value.items())
        return f"{{{','.join(pairs)}}}"
    if not isinstance(value, str):
        return json.dumps(value)
    if _HYDRA_WORD.fullmatch(value):
        return value
    # Backslashes are special only before a quote.
    return "'" + re.sub(r"(\\*)('|\Z)", lambda it: it[1] * 2 + (it[2] and "\\'"), value) + "'"


def _hydra_key(key: str) -> str:
    """The grammar has no quoted keys."""
    return re.sub(r"[\\()\[\]{}:=, \t]", r"\\\g<0>", key)


STYLES: dict[str, Callable[[str, object], Iterator[str]]] = {
    DEFAULT_STYLE: _pairs,
    "flags": _flags,
    "equals": _equals,
    "hydra": _hydra,
}
