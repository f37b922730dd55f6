"""One quantity goes by many tags: val_loss, Loss/validation, or epoch_loss in validation/."""

import re
from functools import lru_cache

TRAIN, VAL, EVAL, TEST = "train", "val", "eval", "test"
HELD_OUT = frozenset({VAL, EVAL, TEST})
PHASES = HELD_OUT | {TRAIN}

_PHASES = {phase: phase for phase in PHASES} | {
    "training": TRAIN,
    **dict.fromkeys(["valid", "validate", "validating", "validation", "dev", "holdout"], VAL),
    "evaluation": EVAL,
    "testing": TEST,
}
_SYNONYMS = _PHASES | {"acc": "accuracy", "losses": "loss"}
# Between the words of valLoss and valloss, but not inside mAP or mIoU
_JOINT = re.compile(r"(?<=[a-z]{2})(?=[A-Z])|(?<=val)(?=loss|acc)|(?<=train)(?=loss|acc)")
# Fed-BioMed validates the aggregated model under this heading, and each node's own under another.
_GLOBAL_MODEL = " ON GLOBAL UPDATES"
# The end of a directory's name. smoke_test/ holds no test set's values.
_PHASE_SUFFIX = re.compile(r"[-_.](train(?:ing)?|val(?:id|idation)?|eval)$", re.IGNORECASE)


@lru_cache(maxsize=2**14)
def name(tag: str, origin: str) -> str:
    """The tag, with what its directory adds to its meaning: `validation/epoch_loss`."""
    directory = origin.partition(" (")[0].rpartition("/")[2]
    # PyTorch's add_scalars("loss", {"val": x}) writes the tag loss in loss_val/.
    key = directory.removeprefix(f"{tag.replace('/', '_')}_")
    if key != directory and not PHASES.isdisjoint(split(key)):
        return f"{tag}/{key}"
    suffix = _PHASE_SUFFIX.search(directory)
    phase = suffix[1] if suffix else directory
    if phase.lower() in _PHASES and PHASES.isdisjoint(split(tag)):
        return f"{phase}/{tag}"
    return tag


def split(text: str) -> list[str]:
    """Its words in order, each in its usual spelling."""
    parted = _JOINT.sub(" ", text.replace(_GLOBAL_MODEL, "")).lower()
    return [_SYNONYMS.get(word, word) for word in re.findall(r"[^\W_]+", parted)]


@lru_cache(maxsize=2**14)
def words(tag: str, origin: str = "") -> frozenset[str]:
    """The words of a curve's name. Of several phases the last counts, as in train/val_loss."""
    found = split(name(tag, origin))
    phases = [word for word in found if word in PHASES]
    kept = frozenset(found) - PHASES | frozenset(phases[-1:])
    return kept - {"epoch"} or kept


def is_held_out(tag: str, origin: str = "") -> bool:
    return not HELD_OUT.isdisjoint(words(tag, origin))


def meaning(text: str) -> frozenset[str]:
    """Equal for two names of one metric, such as val_loss and eval/loss."""
    found = words(text)
    return (found - {EVAL} | {VAL} if EVAL in found else found) or frozenset({text})
