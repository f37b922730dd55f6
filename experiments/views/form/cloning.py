"""An experiment as the form's initial values."""

import json
import shlex
from collections.abc import Callable
from typing import Any

from experiments.models import Experiment
from experiments.spec.spaces.files import MAX_CHARACTERS
from experiments.views.form import notation
from experiments.views.form.fields import KEYS

MAX_TYPED_PLAN = 100_000  # characters; a longer one goes as a file

_WRITERS: dict[str, Callable[[Any], str]] = {
    "modules": " ".join,
    "launcher_args": shlex.join,
    "env": notation.write_variables,
    "params": notation.write_mapping,
    "space": notation.write_mapping,
    "asynchronous": json.dumps,
    "early_stopping": lambda settings: "true",
}


def initial(experiment: Experiment, *, with_env_values: bool) -> dict[str, Any]:
    spec = experiment.spec
    document = spec.model_dump(mode="json", exclude_defaults=True, exclude_none=True)
    document.pop("plan_parameters", None)
    values: dict[str, Any] = {
        "source": next((it for it in ("git", "path") if it in document.get("code", {})), "upload"),
        "program": "candle" if spec.candle else "command",
        "kind": "search" if spec.search else "single",
    }
    if not with_env_values:
        values["env"] = "\n".join(f"# {name}=" for name in document.pop("env", {}))
    for name, key in KEYS.items():
        section, _, last = key.rpartition(".")
        holder = document.get(section, {}) if section else document
        if last in holder and _fits(name, holder[last]):
            values[name] = _WRITERS.get(name, str)(holder.pop(last))
    values["upload"] = values.pop("files", "")
    if document.get("timeline") == {}:
        document["timeline"] = True
    values["extra"] = notation.write_mapping({k: v for k, v in document.items() if v != {}})
    if not spec.search and (spec.plan_parameters or experiment.runs.count() > 1):
        values |= {"kind": "plan"} | _plan(experiment)
    return values


def _fits(name: str, value: Any) -> bool:
    """What an input cannot hold goes with the further keys."""
    if name == "early_stopping":
        return not value
    if name == "space":
        return len(notation.write_mapping(value)) < MAX_CHARACTERS // 2
    if name == "modules":
        return not any("," in module for module in value)
    return name != "launcher_args" or "".join(value).isprintable()


def _plan(experiment: Experiment) -> dict[str, str]:
    names = set(experiment.spec.plan_parameters)
    rows = (
        {"id": label, **{k: v for k, v in json.loads(params).items() if k in names}}
        for label, params in experiment.runs.values_list("label", "params_json")
    )
    text = "\n".join(json.dumps(row) for row in rows)
    if len(text) <= MAX_TYPED_PLAN:
        return {"plan": text}
    return {"plan_kept": json.dumps({"filename": "plan.jsonl", "text": text})}
