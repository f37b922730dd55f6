"""The configuration that a run gave its tracker, such as `wandb.config` or MLflow's parameters."""

import re
from collections.abc import Collection, Mapping
from typing import Any

from experiments import masking
from experiments.masking import variables
from experiments.models import Run, Stream

MAX_SETTINGS = 1000  # of one file

_PASSWORD = re.compile(r"passw(?:or)?d$", re.IGNORECASE)


def add(stream: Stream, settings: Mapping[str, Any]) -> None:
    """Merge them into the stream's, without credentials. The caller saves."""
    for name, value in masked(settings, masking.secrets_of(stream.job.experiment)).items():
        if name in stream.settings or len(stream.settings) < MAX_SETTINGS:
            stream.settings[name] = value


def masked(settings: Mapping[str, Any], secrets: Collection[bytes] = ()) -> dict[str, Any]:
    return {
        masking.text(name, secrets): _masked(name, it, secrets) for name, it in settings.items()
    }


def _masked(name: str, value: Any, secrets: Collection[bytes]) -> Any:
    if isinstance(value, list):
        return [_masked(name, item, secrets) for item in value]
    if type(value) is int and _PASSWORD.search(name):
        return masking.HIDDEN
    if not isinstance(value, str):
        return value
    own = variables.secrets_in(name.replace(".", "_").replace("-", "_").upper(), value)
    value = masking.text(value, {*secrets, *(secret.encode() for secret in own)})
    # Some credentials are known only by the name before them.
    line = masking.text(f"{name}={value}")
    return line.removeprefix(f"{name}=") if line.startswith(f"{name}=") else masking.HIDDEN


def of_runs(run_ids: Collection[int]) -> dict[int, dict[str, Any]]:
    """By run, in order of name. A later attempt's value wins. Runs with none are left out."""
    streams = Stream.objects.filter(attempt__run__in=run_ids, rank=None).exclude(settings={})
    merged: dict[int, dict[str, Any]] = {}
    for run, settings in streams.order_by("attempt", "id").values_list("attempt__run", "settings"):
        merged.setdefault(run, {}).update(settings)
    return {run: dict(sorted(settings.items())) for run, settings in merged.items()}


def of_run(run: Run) -> dict[str, Any]:
    return of_runs([run.pk]).get(run.pk, {})
