"""The `search` section."""

from dataclasses import dataclass
from typing import Annotated, Any, Self

from pydantic import Field, ValidationInfo, field_serializer, field_validator, model_validator

from clusters.text import decode, shown
from experiments.spec.attachments import attachment, errors_with_filename
from experiments.spec.errors import SpecError
from experiments.spec.fields import NUMBER, SWITCH, Count, CountOrZero, Flag, Section, choice
from experiments.spec.limits import MAX_RUNS
from experiments.spec.spaces import grid_size, read_space, read_space_file
from experiments.spec.warm_start import WarmStart, read_warm_start, write_warm_start


@dataclass(frozen=True)
class SearchMethod:
    adaptive: bool  # it learns from results, so an initial design runs first


# Each is the function `propose` of the module of that name in experiments.search. The table is
# here so that checking a file does not load SciPy.
METHODS = {
    "bayes": SearchMethod(adaptive=True),
    "random": SearchMethod(adaptive=False),
    "grid": SearchMethod(adaptive=False),
    "tpe": SearchMethod(adaptive=True),
    "genetic": SearchMethod(adaptive=True),
}
DEFAULT_ITERATIONS = 3
MAX_CONFIRM = 20


class EarlyStopping(Section):
    min_step: Annotated[int, Field(ge=1, le=2**53), NUMBER] = 1
    factor: Annotated[int, Field(ge=2, le=100), NUMBER] = 3


class Search(Section):
    method: Annotated[str, choice(METHODS, bayesian="bayes", ga="genetic")] = "bayes"
    space: dict[str, Any]
    design_size: Count = 10
    propose_points: Count = 5
    max_iterations: CountOrZero | None = None
    max_budget: Count | None = None
    seed: Annotated[int, Field(ge=0, lt=2**32), NUMBER] = 0
    asynchronous: Flag = False
    early_stopping: Annotated[EarlyStopping | None, SWITCH] = None
    warm_start: WarmStart | None = None
    confirm: Annotated[CountOrZero, Field(le=MAX_CONFIRM)] = 0

    @property
    def confirmation_runs(self) -> int:
        """At the end, each of the best `confirm` points runs with as many new seeds."""
        return self.confirm**2

    @property
    def budget(self) -> int:
        """How many points the search tries."""
        limits = [self.max_budget, grid_size(self.space)]
        if self.method != "grid" and (self.max_iterations is not None or not self.max_budget):
            rounds = DEFAULT_ITERATIONS if self.max_iterations is None else self.max_iterations
            limits.append(self.design_size + rounds * self.propose_points)
        return min(limit for limit in limits if limit is not None)

    @field_validator("space", mode="plain")
    @classmethod
    def _read_space(cls, value: object) -> dict[str, Any]:
        if file := attachment(value):
            with errors_with_filename(file.filename):
                return read_space_file(file.filename, decode(file.content))
        if not isinstance(value, dict):
            raise ValueError(f"expected a mapping of parameters or a file, not {shown(value)}")
        return read_space(value)

    @field_validator("warm_start", mode="plain")
    @classmethod
    def _read_warm_start(cls, value: object, info: ValidationInfo) -> WarmStart | None:
        return read_warm_start(value, info.data["space"]) if "space" in info.data else None

    @field_serializer("warm_start")
    def _write_warm_start(self, value: WarmStart | None) -> Any:
        return write_warm_start(value) if isinstance(value, list) else value

    @model_validator(mode="after")
    def _within_limits(self) -> Self:
        if self.method == "grid":
            size = grid_size(self.space)
            if size is None:
                raise SpecError.at(
                    "method", "a grid cannot cover a float range. List its values, or use random"
                )
            if size > MAX_RUNS:
                count = f"{size:,}" if size < 10**18 else "far too many"
                raise SpecError.at("space", f"the grid has {count} runs; the limit is {MAX_RUNS:,}")
        if self.budget > MAX_RUNS:
            raise ValueError(f"asks for {self.budget:,} runs; the limit is {MAX_RUNS:,}")
        return self
