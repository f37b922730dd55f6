"""One quantity goes by many tags: val_loss, Loss/validation, or epoch_loss in validation/."""

import re
from functools import lru_cache

TRAIN = "train"
HELD_OUT = frozenset({"val", "test", "eval"})

_PHASES = {phase: phase for phase in (TRAIN, *HELD_OUT)} | {
    "training": TRAIN,
    "valid": "val",
    "validation": "val",
    "testing": "test",
    "evaluation": "eval",
}


@lru_cache(maxsize=2**14)
def words(tag: str, origin: str = "") -> frozenset[str]:
    """The words of a tag, with the phase that its directory names if it names none itself."""
    found = {_PHASES.get(word, word) for word in re.findall(r"[^\W_]+", tag.lower())}
    directory = origin.partition(" (")[0].rpartition("/")[2].lower()
    if directory in _PHASES and found.isdisjoint(_PHASES):
        found.add(_PHASES[directory])
    return frozenset(found - {"epoch"} or found)


def is_held_out(tag: str, origin: str = "") -> bool:
    return not HELD_OUT.isdisjoint(words(tag, origin))
