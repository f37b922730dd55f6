"""The smaller sections of the experiment file."""

import re
from collections import Counter
from collections.abc import Collection
from typing import Annotated, Any, Literal, Self

from pydantic import (
    BeforeValidator,
    Field,
    SerializationInfo,
    SerializerFunctionWrapHandler,
    ValidationInfo,
    field_validator,
    model_serializer,
    model_validator,
)

from clusters.resources import Resources
from clusters.text import nearest, shown
from experiments.spec.directions import Goal, direction
from experiments.spec.errors import SpecError
from experiments.spec.fields import (
    Count,
    CountOrZero,
    Flag,
    Line,
    Memory,
    Name,
    Seconds,
    Section,
    Text,
    Walltime,
    Word,
    as_text,
    choice,
    lines,
    listed,
    words,
)
from experiments.spec.limits import MAX_ATTEMPTS, MAX_RUNS
from experiments.spec.placeholders import LABEL, placeholders


class Candle(Section):
    dir: Line = "."
    model_name: Name | None = None
    script: Name = ""
    framework: Annotated[Literal["keras", "pytorch"], choice(["keras", "pytorch"])] = "keras"
    timeout: Seconds | None = None

    @field_validator("script")
    @classmethod
    def _module(cls, script: str) -> str:
        module = script.removesuffix(".py")
        if not re.fullmatch(r"\w[\w-]*(\.[\w-]+)*", module) or module.endswith(".py"):
            raise ValueError(f"{shown(script)} is not a module's name. Its folder goes in `dir`")
        return module

    @model_validator(mode="after")
    def _names_a_module(self) -> Self:
        if self.script:
            return self
        if not self.model_name:
            raise ValueError("give script, the module that has initialize_parameters() and run()")
        return self.model_copy(
            update={"script": self._module(f"{self.model_name}_baseline_keras2")}
        )


class RunResources(Section):
    queue: Word = ""
    allocation: Word = ""
    hosts: Annotated[list[Word], Field(max_length=MAX_RUNS), listed(words)] = []
    nodes: Count = Field(default_factory=lambda given: len(given.get("hosts", ())) or 1)
    ranks_per_node: Count | None = None
    cpus_per_rank: Count = 1
    gpus_per_node: CountOrZero = 0
    memory: Memory | None = None
    walltime: Walltime | None = None
    directives: Annotated[list[Line], Field(max_length=100), listed(lines)] = []

    @field_validator("hosts")
    @classmethod
    def _distinct_hosts(cls, hosts: list[str]) -> list[str]:
        for host, count in Counter(host.lower() for host in hosts).items():
            if not re.fullmatch(r"\w[\w.-]*", host, re.ASCII):
                raise ValueError(f"{shown(host)} is not a host's name. Name each host in full")
            if count > 1:
                raise ValueError(f"{host} is named twice. For more ranks, set ranks_per_node")
        return hosts

    @field_validator("nodes")
    @classmethod
    def _one_for_each_host(cls, nodes: int, info: ValidationInfo) -> int:
        if (hosts := info.data.get("hosts")) and len(hosts) != nodes:
            raise ValueError(f"is {nodes}, but hosts names {len(hosts)}. Name one for each node")
        return nodes

    def to_resources(self, default_ranks_per_node: int = 1) -> Resources:
        return Resources(
            queue=self.queue,
            allocation=self.allocation,
            nodes=self.nodes,
            ranks_per_node=self.ranks_per_node or default_ranks_per_node,
            cpus_per_rank=self.cpus_per_rank,
            gpus_per_node=self.gpus_per_node,
            memory_mb=self.memory,
            walltime=self.walltime,
            hosts=tuple(self.hosts),
            directives=tuple(self.directives),
        )


_GOALS = choice(["min", "max"], minimize="min", minimise="min", maximize="max", maximise="max")


class Objective(Section):
    metric: Line | None = None
    goal: Annotated[Goal, _GOALS] = "min"
    pick: Annotated[Literal["last", "best"], choice(["last", "best"])] = "last"
    across: Annotated[Literal["first", "mean"], choice(["first", "mean"])] = "mean"

    @model_validator(mode="after")
    def _has_a_direction(self) -> Self:
        if self.metric is None or "goal" in self.model_fields_set:
            return self
        if goal := direction(self.metric):
            object.__setattr__(self, "goal", goal)  # a copy would be lost to `Objective(...)`
            return self
        cause = f"is required, as the name {shown(self.metric)} does not tell which way is better"
        raise SpecError.at("goal", f"{cause}. Give min or max")

    @model_serializer(mode="wrap")
    def _write(self, write: SerializerFunctionWrapHandler, info: SerializationInfo) -> Any:
        """The default of `goal` is the direction that the metric's name tells."""
        written = write(self)
        if info.exclude_defaults and self.metric:
            written["goal"] = self.goal
            if self.goal == direction(self.metric):
                del written["goal"]
        return written


class Pack(Section):
    nodes: Count
    walltime: Walltime
    idle_timeout: Seconds = 120
    runs_per_node: Count | None = None


WARNING_SIGNALS = ("USR1", "USR2", "TERM", "INT", "none")


class Continuation(Section):
    max_attempts: Annotated[Count, Field(ge=2, le=MAX_ATTEMPTS)] = 5
    signal: str = "USR1"
    warning: Seconds = 120

    @field_validator("signal", mode="plain")
    @classmethod
    def _signal(cls, signal: object) -> str:
        name = as_text(signal).strip().upper().removeprefix("SIG").replace("NONE", "none")
        if name not in WARNING_SIGNALS:
            raise ValueError(f"{shown(signal)} is not one of {', '.join(WARNING_SIGNALS)}")
        return name


def _path_word(path: str) -> str:
    escaped = re.sub(r'["`\\]|\$(?![A-Za-z_]|\{[A-Za-z_]\w*\})', r"\\\g<0>", path)
    return '"' + re.sub(r"^~(?=/|$)", "$HOME", escaped) + '"'


def _idle_time(value: object) -> object:
    """`true` is a time in which nearly any program has loaded its data."""
    typed = str(value).strip().lower()
    if typed in ("true", "yes", "on"):
        return "30m"
    return None if typed in ("false", "no", "off") else value


class Metrics(Section):
    logs: Flag = True
    patterns: Annotated[list[Text], Field(max_length=20), listed(lines)] = []
    paths: Annotated[list[Line], Field(max_length=20), listed(lines)] = []
    stop_on_nan: Flag = False
    stop_on_idle_gpu: Annotated[Walltime | None, BeforeValidator(_idle_time)] = None

    def path_words(self) -> list[str]:
        """Each path as one bash word, in which only ~, variables and placeholders are special."""
        return [_path_word(path) for path in self.paths]

    def check_paths(self, parameters: Collection[str]) -> None:
        """Raise ValueError for a placeholder that is none of these parameters."""
        known = [*parameters, LABEL]
        for name in (name for word in self.path_words() for name in placeholders(word)):
            if name not in known:
                close = nearest(name, known)
                advice = f"Did you mean {{{{{close}}}}}?" if close else "Give it under params."
                raise ValueError(f"{{{{{name}}}}} in paths is not a parameter. {advice}")

    @field_validator("paths")
    @classmethod
    def _folders(cls, paths: list[str]) -> list[str]:
        for path in paths:
            if "*" in path or re.search(r"\.(?:csv|tsv|jsonl?|db|wandb)$", path):
                raise ValueError(f"{shown(path)} is not a folder. All below a folder is searched")
            try:
                placeholders(_path_word(path))
            except SpecError:
                raise ValueError(f"{shown(path)} has a placeholder that no path can have") from None
        return paths

    @field_validator("patterns")
    @classmethod
    def _usable(cls, patterns: list[str]) -> list[str]:
        for pattern in patterns:
            from experiments.readers.patterns import check_pattern

            check_pattern(pattern)
        return patterns


class TimelineOptions(Section):
    mark_cycles: Flag = False
