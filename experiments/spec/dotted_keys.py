"""Changing one value of an experiment file by its dotted key, such as params.lr."""

from typing import Any

from experiments.spec.errors import SpecError
from experiments.spec.fields import plain_key

_OWN_NAMES = ("params", "env", "space")  # below these, the user chooses the keys


def set_dotted_key(document: dict[str, Any], key: str, value: Any) -> None:
    parts, section, free = key.split("."), document, False
    if not all(parts):
        raise SpecError.at("", f"{key!r} is not a key such as params.lr or resources.nodes.")
    if len(parts) > 2 and parts[0] == "steps" and isinstance(document.get("steps"), list):
        steps = (it for it in document["steps"] if isinstance(it, dict))
        step = next((it for it in steps if it.get("name") == parts[1]), None)
        if step is None:
            raise SpecError.at(key, f"cannot be set, as no step is named {parts[1]}.")
        set_dotted_key(step, ".".join(parts[2:]), value)
        return
    for depth, part in enumerate(parts):
        rest = ".".join(parts[depth:])
        if rest in section:  # a parameter's name may have dots of its own
            section[rest] = value
            return
        spelt = (it for it in section if not free and plain_key(it) == plain_key(part))
        name = next(spelt, part)
        if rest == part:
            section[name] = value
            return
        if section.get(name) is None:
            section[name] = {}
        if not isinstance(section[name], dict):
            above = ".".join(parts[: depth + 1])
            raise SpecError.at(key, f"cannot be set, as {above} is not a mapping.")
        section, free = section[name], free or plain_key(name) in _OWN_NAMES
