"""A preset's YAML as nodes. Scalars stay text, so that only the field decides what one means."""

import codecs

import yaml
from django.db import models
from yaml import MappingNode, Node, ScalarNode, SequenceNode

MAX_BYTES = 2**20
MAX_ITEMS = 1000
# Text with one item on a line in the database, and a list in a preset.
LISTS = ("host_keys", "jump_host_keys", "directives", "modules")

_NULL = "tag:yaml.org,2002:null"


class PresetError(ValueError):
    def __init__(self, cause: str, node: Node | None = None) -> None:
        super().__init__(f"line {node.start_mark.line + 1}: {cause}" if node else cause)


def fields_of(model: type[models.Model]) -> dict[str, models.Field[object, object]]:
    """The fields that a preset describes."""
    fields = model._meta.concrete_fields
    return {f.name: f for f in fields if f.editable and not (f.primary_key or f.is_relation)}


def compose(raw: bytes) -> Node:
    if len(raw) > MAX_BYTES:
        raise PresetError("This is larger than 1 MB, so it is not a preset.")
    is_wide = raw.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    try:
        source = raw.decode("utf-16" if is_wide else "utf-8-sig")
        root: Node | None = yaml.compose(source, yaml.SafeLoader)
    except UnicodeDecodeError as error:
        line = raw.count(b"\n", 0, error.start) + 1
        raise PresetError(f"line {line}: This is not UTF-8. Save the file as UTF-8.") from None
    except yaml.MarkedYAMLError as error:
        where = f"line {error.problem_mark.line + 1}: " if error.problem_mark else ""
        hint = " Indent with spaces." if "'\\t'" in str(error.problem) else ""
        if "\xa0" in source:
            hint += " The file holds no-break spaces: replace them with plain ones."
        cause = ", ".join(filter(None, [error.context, error.problem]))
        raise PresetError(f"{where}This is not valid YAML: {cause}.{hint}") from None
    except (yaml.YAMLError, RecursionError, OverflowError, ValueError):
        raise PresetError("This is not YAML text.") from None
    if root is None:
        raise PresetError("The file is empty.")
    return root


def entries(node: Node) -> dict[str, Node]:
    """A mapping's values by key, less those that are left empty."""
    if not isinstance(node, MappingNode):
        raise PresetError("Expected lines of the form `key: value`.", node)
    found: dict[str, Node] = {}
    for key, value in node.value:
        if (name := text(key)) in found:
            raise PresetError(f"{name!r} is given twice.", key)
        found[name] = value
    return {name: value for name, value in found.items() if value.tag != _NULL}


def items(node: Node) -> list[Node]:
    if not isinstance(node, SequenceNode):
        raise PresetError("Expected a list, each entry starting with `- `.", node)
    if len(node.value) > MAX_ITEMS:
        raise PresetError(f"A list can have at most {MAX_ITEMS} entries.", node)
    return [item for item in node.value if item.tag != _NULL]


def text(node: Node) -> str:
    if not isinstance(node, ScalarNode):
        raise PresetError("Expected one value. Put it in quotes if it holds `: ` or `{`.", node)
    value: str = node.value
    if len(value) > 100_000 or any(c == "\0" or "\ud800" <= c <= "\udfff" for c in value):
        raise PresetError("This value is too long, or is not text.", node)
    return value
