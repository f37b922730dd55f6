"""A preset's YAML with line numbers. Scalars stay text, so each field decides what one means."""

from dataclasses import dataclass, replace

from django.db import models

from clusters.text import UNSTORABLE, decode
from clusters.yaml_reader import KeyLines, read_yaml_with_lines

MAX_BYTES = 2**20
MAX_ITEMS = 1000
# Text with one item on a line in the database, and a list in a preset.
LISTS = ("host_keys", "jump_host_keys", "directives", "modules", "max_walltime_by_nodes")


@dataclass(frozen=True)
class PresetNode:
    value: object
    line: int
    key_lines: KeyLines

    @property
    def lines(self) -> dict[str, int]:
        """The line of each key, if the value is a mapping."""
        return self.key_lines.get(id(self.value), {}) if isinstance(self.value, dict) else {}


class PresetError(ValueError):
    def __init__(self, cause: str, node: PresetNode | None = None) -> None:
        super().__init__(f"line {node.line}: {cause}" if node else cause)


def fields_of(model: type[models.Model]) -> dict[str, models.Field[object, object]]:
    """The fields that a preset describes."""
    fields = model._meta.concrete_fields
    return {f.name: f for f in fields if f.editable and not (f.primary_key or f.is_relation)}


def compose(raw: bytes) -> PresetNode:
    if len(raw) > MAX_BYTES:
        raise PresetError("This is larger than 1 MB, so it is not a preset.")
    try:
        value, key_lines = read_yaml_with_lines(decode(raw), is_text=lambda path: True)
    except ValueError as error:
        raise PresetError(f"{error}.") from None
    if value is None:
        raise PresetError("The file is empty.")
    return PresetNode(value, 1, key_lines)


def entries(node: PresetNode) -> dict[str, PresetNode]:
    """A mapping's values by key, without those that are left empty."""
    if not isinstance(node.value, dict):
        raise PresetError("Expected lines of the form `key: value`.", node)
    return {
        key: PresetNode(value, node.lines.get(key, node.line), node.key_lines)
        for key, value in node.value.items()
        if value is not None
    }


def items(node: PresetNode) -> list[PresetNode]:
    if not isinstance(node.value, list):
        raise PresetError("Expected a list, each entry starting with `- `.", node)
    if len(node.value) > MAX_ITEMS:
        raise PresetError(f"A list can have at most {MAX_ITEMS} entries.", node)
    found = [replace(node, value=value) for value in node.value if value is not None]
    return [replace(item, line=min(item.lines.values(), default=item.line)) for item in found]


def text(node: PresetNode) -> str:
    if not isinstance(node.value, str):
        raise PresetError("Expected one value. Put it in quotes if it holds `: ` or `{`.", node)
    if len(node.value) > 100_000 or UNSTORABLE.search(node.value):
        raise PresetError("This value is too long, or is not text.", node)
    return node.value
