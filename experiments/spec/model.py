"""The experiment file as a whole.

A rule that spans keys is a validator of the last of them, so that it is reported together with
every other problem. A key that failed on its own is absent from `info.data`.
"""

import json
import re
import shlex
from typing import Annotated, Any, Literal, Self

from pydantic import (
    BeforeValidator,
    Field,
    SerializerFunctionWrapHandler,
    ValidationInfo,
    field_serializer,
    field_validator,
    model_validator,
)

from clusters.launchers import NAMES as LAUNCHERS
from clusters.text import nearest, shown
from experiments.spec import seeds
from experiments.spec.after import BEST, After
from experiments.spec.arguments import DEFAULT_STYLE, STYLES
from experiments.spec.batch import rules
from experiments.spec.batch.script import ARRAY_INDEX, BatchScript, read_script
from experiments.spec.code import Code
from experiments.spec.errors import Problem, SpecError
from experiments.spec.fields import (
    NUMBER,
    SWITCH,
    Count,
    CountOrZero,
    Flag,
    Line,
    Name,
    Script,
    Section,
    Text,
    Word,
    as_text,
    choice,
    listed,
    module_names,
    words,
)
from experiments.spec.limits import MAX_ATTEMPTS, MAX_PARAMETERS, MAX_RUNS, MAX_SHARED_BYTES
from experiments.spec.placeholders import check_command, placeholders
from experiments.spec.plans import PlannedRun, parameter_names, read_plan
from experiments.spec.search import Search
from experiments.spec.sections import (
    Candle,
    Continuation,
    Metrics,
    Objective,
    Pack,
    RunResources,
    TimelineOptions,
)
from experiments.spec.seed_parameter import SeedParameter
from experiments.spec.units import write_duration
from experiments.spec.values import Params, read_params

OCCASIONS = ("finish", "failure", "nan", "silence", "idle_gpu")  # for a notification

_Occasion = Annotated[str, choice(OCCASIONS)]
_BLANK_IF_NULL = BeforeValidator(lambda value: "" if value is None else value)


def _shell_words(text: str) -> list[str]:
    try:
        return shlex.split(text)
    except ValueError:
        raise ValueError("has a quote that is not closed, or ends in a backslash") from None


def _commas(text: str) -> list[str]:
    return [part for part in text.split(",") if part.strip()]


def _notification_triggers(value: object) -> object:
    """`true` selects every notification, and `false` none."""
    if not isinstance(value, str | bool):
        return value
    typed = as_text(value).strip().lower()
    if typed in ("true", "yes", "on"):
        return list(OCCASIONS)
    return [] if typed in ("false", "no", "off") else words(typed)


class Spec(Section):
    version: Literal[1] = 1
    name: Name
    cluster: Name
    project: Line | None = None
    code: Code | None = None
    environment: Name | None = None
    modules: Annotated[list[Word], Field(max_length=100), listed(module_names)] = []
    env: Annotated[dict[str, Annotated[Text, _BLANK_IF_NULL]], Field(max_length=1000)] = {}
    setup: Script = ""
    launcher: Annotated[str, choice(LAUNCHERS)] = "plain"
    launcher_args: Annotated[list[Text], Field(max_length=1000), listed(_shell_words)] = []
    resources: RunResources = Field(default_factory=RunResources)
    after: After | None = None
    params: Params = {}
    objective: Objective = Field(default_factory=Objective)
    plan: list[PlannedRun] | None = None  # each row as written, without `params`
    # Lets the command's placeholders be checked in a document that is stored without its plan.
    plan_parameters: Annotated[list[Name], Field(max_length=MAX_PARAMETERS)] = Field(
        default=[], validate_default=True
    )
    search: Search | None = None
    repeats: Annotated[int, Field(ge=1, le=seeds.MAX_SEEDS), NUMBER] | None = None
    # Runs that differ only in these parameters, or in their seed, are one group.
    group_over: Annotated[list[Name], Field(max_length=MAX_PARAMETERS), listed(_commas)] = []
    group_seeds: Flag = True
    candle: Candle | None = None
    script: BatchScript | None = None
    script_args: Line = ""  # bash words
    command: Script | None = Field(default=None, validate_default=True)
    args: Annotated[str, choice(tuple(STYLES))] = DEFAULT_STYLE
    pack: Pack | None = None
    max_concurrent: Count | None = None
    max_node_hours: Annotated[float, Field(gt=0), NUMBER] | None = None
    retries: Annotated[CountOrZero, Field(le=MAX_ATTEMPTS)] = 0
    continuation: Annotated[Continuation | None, SWITCH] = None
    notify: Annotated[list[_Occasion] | None, BeforeValidator(_notification_triggers)] = None
    metrics: Metrics = Field(default_factory=Metrics)
    tensorboard: Flag = True
    timeline: Annotated[TimelineOptions | None, SWITCH] = None
    tags: Annotated[list[Name], Field(max_length=50), listed(_commas)] = []
    cloned_from: Annotated[int, Field(ge=1, lt=2**63), NUMBER] | None = None  # an experiment's id

    def to_document(self) -> dict[str, Any]:
        """Plain JSON that `parse` reads back as this very spec."""
        return self.model_dump(mode="json", exclude_none=True)

    @property
    def script_template(self) -> str:
        """Empty unless there is a batch script with placeholders."""
        names = [*self.inherited_parameters, *self.params, *self.varied_parameters]
        return (
            self.script.template([it for it in names if it != ARRAY_INDEX]) if self.script else ""
        )

    @property
    def shell_text(self) -> str:
        return f"{self.script.text}\n: {self.script_args}" if self.script else self.command or ""

    @property
    def inherited_parameters(self) -> list[str]:
        """The names that a step's runs get from their input runs."""
        return self.after.parameters or [] if self.after else []

    @property
    def varied_parameters(self) -> list[str]:
        """The names that its runs may differ in."""
        space = self.search.space if self.search else ()
        has_many_inputs = self.after and self.after.runs != BEST
        inherited = self.inherited_parameters if has_many_inputs else ()
        own = (name for name in inherited if name not in self.params)
        return list(dict.fromkeys([*space, *self.plan_parameters, *own]))

    def _known_parameters(self) -> list[str]:
        return [*self.params, *self.varied_parameters, *self.inherited_parameters]

    def seed_parameter(self, own: Params | None = None) -> SeedParameter:
        """Where a repeat gets its seed. `own` are the parameters of the run that it repeats."""
        own = own or (self.plan[0].params if self.plan else {})
        known, default = self._known_parameters(), "rng_seed" if self.candle else "seed"
        return SeedParameter.choose(known, self.params, own, self.shell_text, default)

    def as_command(self, text: str | None = None) -> Self:
        """For what deals with placeholders: a batch script, or else `text`, is its command."""
        if self.script is None:
            return self
        if text is None:
            reads_file = " $QBOARD_PARAMS" * ("QBOARD_PARAMS" in self.script.text)
            text = f"{self.script_template}\n:{reads_file} {self.script_args}"
        varied = [name for name in self.plan_parameters if name != ARRAY_INDEX]
        params = {name: value for name, value in self.params.items() if name != ARRAY_INDEX}
        return self.model_copy(
            update={"command": text, "params": params, "plan_parameters": varied}
        )

    @model_validator(mode="before")
    @classmethod
    def _name_after_script(cls, value: object) -> object:
        return rules.with_default_name(value) if isinstance(value, dict) else value

    @model_validator(mode="after")
    def _take_array(self) -> Self:
        if header := self.script and self.script.header:
            object.__setattr__(self, "max_concurrent", self.max_concurrent or header.max_concurrent)
            is_chosen = self.search or ARRAY_INDEX in (*self.params, *self.plan_parameters)
            if header.array and not is_chosen:
                object.__setattr__(self, "plan_parameters", [*self.plan_parameters, ARRAY_INDEX])
        return self

    @model_validator(mode="after")
    def _take_seed(self) -> Self:
        if not _sets_seed(dict(self)):
            return self
        seed, key = self.seed_parameter(), "repeats" if self.repeats else "search.confirm"
        name = seed.name
        if not seed.is_nested and any(name in row.params for row in self.plan or ()):
            cause = f"sets {name}, which the plan gives too. Remove it from the plan"
            raise SpecError.at("repeats", cause)
        if self.search and name in self.search.space:
            cause = f"sets {name}, which the search also varies. Remove it from the space"
            raise SpecError.at(key, cause)
        array = self.script and self.script.header.array
        points = self.search.budget if self.search else len(self.plan or [None])
        runs = points * (self.repeats or 1) * (len(array.indices) if array else 1)
        runs += self.search.confirmation_runs if self.search else 0
        if runs > MAX_RUNS:
            raise SpecError.at(key, f"gives {runs:,} runs; the limit is {MAX_RUNS:,}")
        if not self.repeats:  # the search's own runs share one seed, and its leaders get others
            object.__setattr__(self, "params", self.params | {name: self.params.get(name, 1)})
        if name not in self.plan_parameters:
            object.__setattr__(self, "plan_parameters", [*self.plan_parameters, name])
        return self

    @model_validator(mode="after")
    def _check_marked(self) -> Self:
        if self.after and self.after.parameters is None:  # the portal has yet to look them up
            return self
        known = self._known_parameters()
        for name in self.group_over:
            if name not in known and name.partition(".")[0] not in known:
                close = nearest(name, known)
                hint = f" Did you mean {close}?" if close else ""
                raise SpecError.at("group_over", f"{shown(name)} is not a parameter.{hint}")
        return self

    @field_serializer("resources", mode="wrap")
    def _write_resources(self, given: RunResources, write: SerializerFunctionWrapHandler) -> Any:
        """For a script, `nodes: 1` replaces its own request, and so is not the same as no key."""
        if self.script is None:
            return write(given)
        return given.model_dump(mode="json", include=given.model_fields_set)

    @field_validator("version", mode="plain")
    @classmethod
    def _known_version(cls, version: object) -> int:
        if str(version).strip() not in ("1", "1.0"):
            raise ValueError(f"this qboard reads version 1, not {shown(version)}")
        return 1

    @field_validator("env")
    @classmethod
    def _variable_names(cls, env: dict[str, str]) -> dict[str, str]:
        problems = []
        for name in env:
            if not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", name):
                cause = "a variable's name has letters, digits and _, and no digit first"
                problems.append(Problem(name, cause))
            elif name.startswith("QBOARD_"):
                problems.append(Problem(name, "qboard sets the QBOARD_ variables itself"))
        if problems:
            raise SpecError(problems)
        return env

    @field_validator("tags")
    @classmethod
    def _distinct_tags(cls, tags: list[str]) -> list[str]:
        return list(dict.fromkeys(tags))

    @field_validator("params", mode="plain")
    @classmethod
    def _read_params(cls, value: object) -> Params:
        return read_params(value)

    @field_validator("plan", mode="plain")
    @classmethod
    def _read_plan(cls, value: object, info: ValidationInfo) -> list[PlannedRun]:
        plan = read_plan(value)
        _check_copies(info.data.get("params", {}), len(plan))
        return plan

    @field_serializer("plan")
    def _write_plan(self, plan: list[PlannedRun] | None) -> Any:
        return plan and [{"id": run.label, **run.params} for run in plan]

    @field_validator("plan_parameters")
    @classmethod
    def _derive_from_plan(cls, names: list[str], info: ValidationInfo) -> list[str]:
        return parameter_names(plan) if (plan := info.data.get("plan")) else names

    @field_validator("search")
    @classmethod
    def _exclude_plan(cls, search: Search, info: ValidationInfo) -> Search:
        if info.data.get("plan"):
            raise ValueError("give either plan or search, not both")
        if (after := info.data.get("after")) and after.runs != BEST:
            raise ValueError("follows one run, so it goes with after.runs: best only")
        _check_copies(info.data.get("params", {}), search.budget)
        return search

    @field_validator("script", mode="plain")
    @classmethod
    def _read_script(cls, value: object, info: ValidationInfo) -> BatchScript:
        script, given = read_script(value), info.data
        if given.get("launcher", "plain") != "plain" or given.get("launcher_args"):
            raise ValueError("runs once, with its own srun or mpirun. Leave out the launcher")
        if _knows_parameters(given):
            names = _parameter_names(given)
            rules.check_array(script, given["params"], given["plan"], given["search"])
            _require_in_plan(
                script.check_placeholders([it for it in names if it != ARRAY_INDEX]), given
            )
        return script

    @field_validator("script_args")
    @classmethod
    def _check_script_args(cls, words: str, info: ValidationInfo) -> str:
        if (given := info.data).get("script", True) is None:
            raise ValueError("goes with script only")
        if _knows_parameters(given):
            rules.check_arguments(words, _parameter_names(given))
            _require_in_plan(placeholders(words), given)
        return words

    @field_serializer("script")
    def _write_script(self, script: BatchScript | None) -> Any:
        return script and script.model_dump()

    @field_validator("command")
    @classmethod
    def _check_command(cls, command: str | None, info: ValidationInfo) -> str | None:
        given = info.data
        if given.get("script", True):  # which is absent if it has failed
            if "script" in given and (command or given.get("candle")):
                raise ValueError("give only one of command, script and candle")
            return command
        if "candle" in given and (command is None) == (given["candle"] is None):
            raise ValueError(
                "give either command or candle, not both"
                if command
                else "is required: the line that starts your program. For a batch file, give script"
            )
        if command is None:
            return None
        if not _knows_parameters(given):
            placeholders(command)
            return command
        check_command(command, _parameter_names(given))
        _require_in_plan(placeholders(command), given)
        return command

    @field_validator("metrics")
    @classmethod
    def _known_in_paths(cls, metrics: Metrics, info: ValidationInfo) -> Metrics:
        if _knows_parameters(given := info.data):
            metrics.check_paths(_parameter_names(given))
        return metrics

    @field_validator("pack")
    @classmethod
    def _pack_fits_one_run(cls, pack: Pack, info: ValidationInfo) -> Pack:
        if info.data.get("script"):
            raise ValueError("cannot hold a batch script, which takes its whole job to be its own")
        if (run := info.data.get("resources")) is None:
            return pack
        problems = []
        if run.nodes > pack.nodes:
            problems.append(Problem("nodes", f"is {pack.nodes}, but one run needs {run.nodes}"))
        if run.walltime is None:
            cause = "needs resources.walltime, since a run starts only if it fits the time left"
            problems.append(Problem("", cause))
        elif run.walltime > pack.walltime:
            job, one = write_duration(pack.walltime), write_duration(run.walltime)
            problems.append(Problem("walltime", f"is {job}, but one run may take {one}"))
        if problems:
            raise SpecError(problems)
        return pack


def _sets_seed(given: dict[str, Any]) -> bool:
    search = given.get("search")
    return bool(given.get("repeats", True) or (search and search.confirm))  # absent if it failed


def _knows_parameters(given: dict[str, Any]) -> bool:
    """Not if a key that names some has failed, or if only the portal can look up the parent's."""
    is_read = given.keys() >= {"after", "params", "plan", "plan_parameters", "search"}
    return is_read and (given["after"] is None or given["after"].parameters is not None)


def _parameter_names(given: dict[str, Any]) -> list[str]:
    space = given["search"].space if given["search"] else {}
    seed = ["seed"] if _sets_seed(given) else []
    inherited = given["after"].parameters if given["after"] else []
    return [*given["params"], *given["plan_parameters"], *space, *seed, *inherited]


def _check_copies(params: Params, runs: int) -> None:
    if len(json.dumps(params)) * runs > MAX_SHARED_BYTES:
        raise ValueError(
            f"{runs:,} copies of params, one for each run, pass {MAX_SHARED_BYTES >> 20} MB. "
            "Move the big values into a file of the code"
        )


def _require_in_plan(names: list[str], given: dict[str, Any]) -> None:
    for name in names:
        is_inherited = given["after"] and name in given["after"].parameters
        if is_inherited or (name == "seed" and _sets_seed(given)):
            continue
        if name in given["plan_parameters"] and name not in given["params"]:
            _require_in_every_run(name, given["plan"] or [])


def _require_in_every_run(name: str, plan: list[PlannedRun]) -> None:
    for run in plan:
        if name not in run.params:
            raise ValueError(
                f"run {shown(run.label)} of the plan has no value for {{{{{name}}}}}. "
                "Give it a default under params, or use {{args}}"
            )
