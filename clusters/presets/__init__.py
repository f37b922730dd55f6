"""A cluster with its queues and environments as one YAML file, keyed by the models' fields."""

from importlib.resources import files

from clusters.presets.document import MAX_BYTES, PresetError, compose, entries, text
from clusters.presets.reading import load
from clusters.presets.writing import export

__all__ = ["MAX_BYTES", "PresetError", "descriptions", "export", "load", "names", "shipped"]

_SUFFIX = ".yaml"


def names() -> list[str]:
    found = (path.name for path in files(__name__).iterdir())
    return sorted(name.removesuffix(_SUFFIX) for name in found if name.endswith(_SUFFIX))


def shipped(name: str) -> bytes:
    return files(__name__).joinpath(name + _SUFFIX).read_bytes()


def descriptions() -> dict[str, str]:
    return {name: text(entries(compose(shipped(name)))["description"]) for name in names()}
