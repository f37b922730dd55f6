"""The `after` section, which makes an experiment a step that follows another."""

from typing import Annotated, Any

from pydantic import Field, field_validator, model_validator

from clusters.text import shown
from experiments.spec.fields import NUMBER, Name, Section
from experiments.spec.limits import MAX_RUNS

BEST, EACH = "best", "each"
MAX_ID = 10**18


class After(Section):
    experiment: Annotated[int, Field(ge=1, le=MAX_ID), NUMBER]
    runs: str | list[int] = BEST  # or EACH, or the ids of some of the parent's runs
    # The names of the parent's parameters. The portal fills them in, as only it knows the parent.
    parameters: list[Name] | None = None

    @model_validator(mode="before")
    @classmethod
    def _id_alone(cls, value: object) -> object:
        return {"experiment": value} if isinstance(value, int | str) else value

    @field_validator("runs", mode="plain")
    @classmethod
    def _read_runs(cls, value: Any) -> str | list[int]:
        if isinstance(value, str) and value.strip().lower() in (BEST, EACH):
            return value.strip().lower()
        ids = [str(it).strip() for it in value] if isinstance(value, list) else []
        if not (0 < len(ids) <= MAX_RUNS and all(it.isdecimal() and len(it) < 19 for it in ids)):
            raise ValueError(f"expected best, each or a list of run ids, not {shown(value)}")
        return list(dict.fromkeys(map(int, ids)))
