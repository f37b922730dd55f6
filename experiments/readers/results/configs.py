"""Parameters from the YAML that Hydra and Lightning write.

Lightning dumps whatever `save_hyperparameters` was given, with Python's tags. Only the parser's
nodes are read, so no tag imports or calls anything.
"""

import base64
import math
import posixpath
import re
import struct
from typing import Any

import yaml

from clusters import text
from clusters.yaml_reader import scalar
from experiments.readers.trackers.values import MAX_DEPTH, add_setting, flattened

MAX_BYTES = 2**18
MAX_VALUES = 50_000  # with each alias counted as what it stands for
MAX_ITEMS = 100  # of a list that stays a list

_PYTHON = "tag:yaml.org,2002:python/"
_NUMPY_CODES = {"f2": "e", "f4": "f", "f8": "d", "b1": "?", "i1": "b", "i2": "h", "i4": "i"}
_NUMPY_CODES |= {"i8": "q", "u1": "B", "u2": "H", "u4": "I", "u8": "Q"}
_REFERENCE = re.compile(r"\$\{([\w.]+)\}")


def read(data: bytes) -> dict[str, Any]:
    """By name, with nested names joined by dots. Raises `ValueError`."""
    if len(data) > MAX_BYTES:
        raise ValueError(f"it is larger than {MAX_BYTES >> 10} KB")
    try:
        node = yaml.compose(text.decode(data), yaml.SafeLoader)
        tree = _Values().of(node, ()) if node else {}
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise ValueError(f"line {line} is not YAML") from None
    except (yaml.YAMLError, RecursionError):
        raise ValueError("it is not YAML") from None
    if not isinstance(tree, dict | None):
        raise ValueError("it is not a mapping of names to values")
    flat = dict(pair for name, it in (tree or {}).items() for pair in flattened(name, it, "."))
    params: dict[str, Any] = {}
    for name in flat:
        add_setting(params, name, value := _resolved(flat, name))
        if name in params and _is_plain_list(value):
            params[name] = value
    return params


def _is_plain_list(value: object) -> bool:
    def is_plain(item: object) -> bool:
        if isinstance(item, str):
            return len(item) <= MAX_ITEMS and item.isprintable()
        return isinstance(item, int | None) or (isinstance(item, float) and math.isfinite(item))

    return isinstance(value, list) and len(value) <= MAX_ITEMS and all(map(is_plain, value))


def _resolved(flat: dict[str, Any], name: str) -> Any:
    """Hydra saves `${model.lr}` and `${.lr}` as they were written."""
    for _ in range(MAX_DEPTH):
        if not (isinstance(flat[name], str) and (found := _REFERENCE.fullmatch(flat[name]))):
            break
        target = found[1].lstrip(".")
        if dots := len(found[1]) - len(target):
            target = ".".join([*name.split(".")[:-dots], target])
        if target not in flat:
            break
        name = target
    return flat[name]


class _Values:
    def __init__(self) -> None:
        self.count = self.characters = 0

    def of(self, node: yaml.Node, within: tuple[yaml.Node, ...]) -> Any:
        self.count += 1
        self.characters += len(node.value)
        if self.count > MAX_VALUES or self.characters > 8 * MAX_BYTES:
            raise ValueError("it is too large, counting what its aliases stand for")
        if node in within or len(within) > 3 * MAX_DEPTH:
            return None
        within = (*within, node)
        name = node.tag.removeprefix(_PYTHON).partition(":")[2]
        is_python = node.tag.startswith(_PYTHON)
        if isinstance(node, yaml.ScalarNode):
            return name if is_python and name else _scalar(node)
        if isinstance(node, yaml.SequenceNode):
            if name.startswith("numpy.") and name.endswith(".scalar"):
                return self._numpy_number(node, within)
            items = [self.of(item, within) for item in node.value]
            return _called(name, items) if is_python and name else items
        if is_python and name:
            return self._object(node, name, within)
        return self._mapping(node, within)

    def _mapping(self, node: yaml.Node, within: tuple[yaml.Node, ...]) -> dict[str, Any]:
        found: dict[str, Any] = {}
        for key, item in node.value:
            value = self.of(item, within)
            if key.tag.endswith(":merge"):
                for base in value if isinstance(value, list) else [value]:
                    found = base | found if isinstance(base, dict) else found
            else:
                is_text = isinstance(key, yaml.ScalarNode) and key.value
                found[key.value if is_text else str(self.of(key, within))] = value
        return found

    def _object(self, node: yaml.Node, name: str, within: tuple[yaml.Node, ...]) -> Any:
        """Its public attributes, as of a dataclass or a `Namespace`, or else its class."""
        if name.startswith(("torch.", "torchvision.", "numpy.")):
            return name
        found: Any = self._mapping(node, within)
        if found.keys() <= {"args", "state", "dictitems", "listitems"}:  # as pickle would build it
            found = found.get("dictitems") or found.get("state")
        if not isinstance(found, dict):
            return name
        if name.startswith("omegaconf."):
            return found.get("_content", found.get("_val"))
        return {key: it for key, it in found.items() if not key.startswith("_")} or name

    def _numpy_number(self, node: yaml.Node, within: tuple[yaml.Node, ...]) -> Any:
        try:
            dtype, content = node.value
            code = self._mapping(dtype, within)["args"][0]
            return struct.unpack(f"<{_NUMPY_CODES[code]}", base64.b64decode(content.value))[0]
        except (ValueError, LookupError, TypeError, AttributeError, struct.error):
            return "numpy.generic"


def _scalar(node: yaml.ScalarNode) -> object:
    if node.tag.endswith(":binary"):
        return "bytes"
    # Both libraries quote text that looks like a number. Only YAML 1.2 takes 1e-3 for one.
    return node.value if node.style else scalar(node.value)


def _called(name: str, arguments: list[Any]) -> Any:
    """What a class gives for these arguments, as far as that can be told without calling it."""
    if name.startswith("pathlib.") and all(isinstance(it, str) for it in arguments):
        return posixpath.join(*arguments or ["."])
    if len(arguments) != 1:
        return arguments or name
    (value,) = arguments
    is_pairs = isinstance(value, list) and all(
        isinstance(it, list) and len(it) == 2 for it in value
    )
    return {str(key): it for key, it in value} if name.endswith("Dict") and is_pairs else value
