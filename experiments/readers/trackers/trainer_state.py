"""Transformers' trainer_state.json, which is written whole and holds all that was logged so far."""

import re
from collections.abc import Mapping
from typing import Any

from experiments.readers.collector import Priority, no_priority
from experiments.readers.points import Reading
from experiments.readers.trackers.curves import TrackerCurves, key_of
from experiments.readers.trackers.values import add_setting, as_number, as_step, parse_json

_SETTINGS = ("max_steps", "num_train_epochs", "train_batch_size", "trial_params")
_NOT_A_CURVE = re.compile(r"^(?:step|epoch)$|_(?:runtime|per_second|preparation_time)$")


def read(
    data: bytes,
    state: Mapping[str, Any],
    *,
    now: float,
    final: bool,
    priority: Priority = no_priority,
) -> Reading:
    """Consumes nothing until `data` holds the whole file."""
    document = parse_json(data) if data.rstrip().endswith(b"}") else None
    history = document.get("log_history") if isinstance(document, dict) else None
    if not isinstance(document, dict) or not isinstance(history, list):
        if not final:
            return Reading(0, dict(state))
        warnings = ("It is cut short or is not a Trainer's state.",) if data.strip() else ()
        return Reading(len(data), dict(state), warnings=warnings)
    curves = TrackerCurves(state, priority)
    for entry in history:
        # The entry that ends training holds totals. Its train_loss is the mean over all steps.
        if not isinstance(entry, dict) or "train_runtime" in entry:
            continue
        if (step := as_step(entry.get("step"))) is None:
            continue
        for name, cell in entry.items():
            if (value := as_number(cell)) is not None and not _NOT_A_CURVE.search(name):
                curves.add(key_of(name), step, now, value)
    settings: dict[str, Any] = {}
    for name in _SETTINGS:
        if document.get(name) is not None:
            add_setting(settings, name, document[name])
    return curves.reading(len(data), {}, settings)
