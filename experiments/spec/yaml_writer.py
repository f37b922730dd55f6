"""Writes a document as an experiment file."""

from collections.abc import Mapping
from typing import Any

from clusters.yaml_writer import dump, flow, quoted
from experiments.spec import Spec

__all__ = ["dumps", "flow", "quoted"]


def dumps(document: Mapping[str, Any]) -> str:
    """Text that `experiments.spec.loads` reads back as the document."""
    order = [
        "name",
        "cluster",
        "project",
        "code",
        "command",
        "script",
        "script_args",
        "candle",
        *Spec.model_fields,
    ]
    keys = sorted(document, key=lambda key: [*order, key].index(key))
    return dump({key: document[key] for key in keys}) if document else ""
