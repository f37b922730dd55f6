"""Each input that stands for one key of the experiment file. `experiments.spec` validates."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from clusters import launchers
from experiments.spec.batch.script import UNNAMED
from experiments.spec.search import METHODS
from experiments.spec.sections import WARNING_SIGNALS, Continuation
from portal.web.form.input_types import (
    AMOUNT,
    BATCH_SCRIPT,
    COMMAS,
    FLAG,
    FLAGS,
    LINE,
    LINES,
    MODULES,
    NUMBER,
    RUN_IDS,
    SCRIPT,
    VARIABLES,
    WORD,
    WORDS,
    InputType,
)


@dataclass(frozen=True)
class Input:
    key: str
    label: str
    kind: InputType
    example: str = ""
    hint: str = ""
    choices: dict[str, str] = field(default_factory=dict)  # the first is the file's default

    @property
    def path(self) -> tuple[str, ...]:
        return tuple(self.key.split("."))

    @property
    def default(self) -> str:
        return next(iter(self.choices), "")


def _select(key: str, label: str, values: Iterable[str] = (), hint: str = "", **more: str) -> Input:
    return Input(key, label, LINE, hint=hint, choices={it: it for it in values} | more)


def _flag(key: str, label: str, hint: str = "", *, on: bool = False) -> Input:
    choices = {"true": "on", "false": "off"} if on else {"false": "off", "true": "on"}
    return Input(key, label, FLAG, hint=hint, choices=choices)


# Radio buttons. The first choice is the default.
GROUPS = {
    "source": (
        "Code",
        {"upload": "Upload", "git": "Git", "path": "On the cluster", "none": "No code"},
    ),
    "program": (
        "Program",
        {"command": "Command", "script": "Batch script", "candle": "CANDLE model"},
    ),
    "kind": ("Runs", {"single": "One run", "plan": "A plan", "search": "A search"}),
    "notify": (
        "Notify me",
        {"profile": "As in my profile", "chosen": "Choose when", "never": "Never"},
    ),
}
OCCASIONS = {
    "finish": "it ends",
    "failure": "a run fails",
    "nan": "a metric is NaN",
    "silence": "a run stops printing",
    "idle_gpu": "a GPU is idle",
}

# Flags that turn on a section of further settings.
SWITCHES = ("early_stopping", "continuation", "timeline")

_CONTINUATION = Continuation()

INPUTS = {
    "name": Input("name", "Name", LINE),
    "cluster": Input("cluster", "Cluster", LINE),
    "project": Input("project", "Project", LINE, hint="Its members see the experiment."),
    "tags": Input("tags", "Tags", COMMAS, "e.g. baseline, resnet", "To find it again in the list."),
    "cloned_from": Input("cloned_from", "Cloned from experiment", NUMBER),
    "upload": Input("code.upload", "Code", LINE),
    "git": Input(
        "code.git", "Repository", WORD, "git@example.org:lab/model.git", "Cloned on the cluster."
    ),
    "ref": Input("code.ref", "Branch, tag or commit", WORD, "the default branch"),
    "path": Input(
        "code.path", "Directory", WORD, "~/model", "It is copied, so later edits change no run."
    ),
    "frozen_by": Input(
        "code.frozen_by",
        "Use the copy made for experiment",
        NUMBER,
        hint="Its number. Leave this empty to copy the directory as it is now.",
    ),
    "command": Input(
        "command",
        "Command",
        SCRIPT,
        "python train.py --lr {{lr}}",
        "Bash, run by every rank. {{lr}} is one parameter; {{args}} is all of them.",
    ),
    "args": Input(
        "args",
        "Style of {{args}}",
        LINE,
        choices={
            "pairs": "pairs: --lr 0.1 --amp true",
            "flags": "flags: --amp --layers 64 32",
            "equals": "equals: --lr=0.1 --amp=True",
            "hydra": "hydra: model.lr=0.1",
        },
    ),
    "script": Input(
        "script.text",
        "Script",
        BATCH_SCRIPT,
        "#!/bin/bash\n#SBATCH --time=1:00:00\nsrun python train.py",
        "As you give it to sbatch or qsub. Its directives ask for the resources, unless you "
        "replace them below.",
    ),
    "script_args": Input("script_args", "Its arguments", LINE, "e.g. --lr {{lr}}"),
    "script_name": Input("script.filename", "Its file name", LINE, UNNAMED),
    "candle_script": Input(
        "candle.script", "Module", WORD, "e.g. mnist_mlp", "With initialize_parameters() and run()."
    ),
    "candle_dir": Input("candle.dir", "Its folder", WORD, ".", "In the code, or an absolute path."),
    "candle_model": Input("candle.model_name", "Model name", WORD, "from the module"),
    "candle_framework": _select("candle.framework", "Framework", ("keras", "pytorch")),
    "candle_timeout": Input("candle.timeout", "Time-out", AMOUNT, "none", "Seconds, or 90m."),
    "queue": Input("resources.queue", "Queue", WORD, "the default", "Slurm's partition."),
    "walltime": Input("resources.walltime", "Walltime", AMOUNT, "e.g. 90m, 2:00:00"),
    "nodes": Input("resources.nodes", "Nodes", NUMBER, "1"),
    "ranks_per_node": Input("resources.ranks_per_node", "Ranks per node", NUMBER, "the default"),
    "cpus_per_rank": Input("resources.cpus_per_rank", "CPUs per rank", NUMBER, "1"),
    "gpus_per_node": Input("resources.gpus_per_node", "GPUs per node", NUMBER, "0"),
    "memory": Input("resources.memory", "Memory per node", AMOUNT, "e.g. 16G"),
    "allocation": Input(
        "resources.allocation", "Account to charge", WORD, hint="The scheduler's -A or --account."
    ),
    "hosts": Input("resources.hosts", "Hosts", WORDS, "any", "One for each node."),
    "directives": Input(
        "resources.directives",
        "Scheduler directives",
        LINES,
        "e.g. --constraint=a100",
        "One on a line, without #SBATCH or #PBS.",
    ),
    "launcher": _select("launcher", "Launcher", launchers.NAMES),
    "launcher_args": Input("launcher_args", "Launcher flags", FLAGS),
    "environment": Input("environment", "Environment", LINE),
    "modules": Input("modules", "Modules", MODULES, "e.g. cuda/12.2 openmpi", "Loaded in order."),
    "env": Input(
        "env", "Variables", VARIABLES, "NAME=value", "One on a line. Only you see the values."
    ),
    "setup": Input("setup", "Set-up", SCRIPT, "e.g. conda activate ml", "Bash, run once first."),
    "method": _select("search.method", "Method", METHODS),
    "max_budget": Input(
        "search.max_budget", "Settings to try", NUMBER, "25", "Each runs once for every seed."
    ),
    "design_size": Input(
        "search.design_size",
        "Initial settings",
        NUMBER,
        "10",
        "Tried before it learns from results.",
    ),
    "propose_points": Input("search.propose_points", "Settings per round", NUMBER, "5"),
    "max_iterations": Input("search.max_iterations", "Rounds", NUMBER, "3, or to the budget"),
    "seed": Input("search.seed", "Search seed", NUMBER, "0"),
    "asynchronous": _flag("search.asynchronous", "Asynchronous", "A new run as each ends."),
    "early_stopping": _flag("search.early_stopping", "Early stopping", "Ends runs far behind."),
    "min_step": Input("search.early_stopping.min_step", "First judged at step", NUMBER, "1"),
    "factor": Input(
        "search.early_stopping.factor", "Reduction factor", NUMBER, "3", "3 keeps a third."
    ),
    "confirm": Input(
        "search.confirm",
        "Confirm the best",
        NUMBER,
        "0",
        "3 reruns the best 3 settings with 3 new seeds each.",
    ),
    "after": Input(
        "after.experiment",
        "After experiment",
        NUMBER,
        "none",
        "Its number. This one waits for it, and finds its run's files in $QBOARD_INPUT_DIR.",
    ),
    "after_runs": Input(
        "after.runs",
        "For which of its runs",
        RUN_IDS,
        choices={"best": "the best", "each": "each"},
    ),
    "warm_start": Input(
        "search.warm_start", "Warm start", NUMBER, "none", "An earlier experiment's number."
    ),
    "repeats": Input(
        "repeats",
        "Number of seeds",
        NUMBER,
        "1",
        "Runs each setting this often, with {{seed}} 1, 2, …",
    ),
    "group_seeds": _flag("group_seeds", "Average over seeds", "Ranks by their mean.", on=True),
    "group_over": Input(
        "group_over", "Also average over", COMMAS, "e.g. fold", "Names of parameters."
    ),
    "metric": Input("objective.metric", "Metric", WORD, "automatic"),
    "goal": Input(
        "objective.goal",
        "Goal",
        LINE,
        choices={"": "from the name", "min": "minimise", "max": "maximise"},
    ),
    "pick": _select("objective.pick", "Value of the curve", ("last", "best")),
    "across": _select("objective.across", "Across ranks", ("mean", "first")),
    "max_concurrent": Input("max_concurrent", "Runs at a time", NUMBER, "no limit"),
    "max_node_hours": Input("max_node_hours", "Node-hour budget", NUMBER, "no limit"),
    "pack_nodes": Input("pack.nodes", "Nodes of the job", NUMBER, "not packed"),
    "pack_walltime": Input("pack.walltime", "Walltime of the job", AMOUNT, "e.g. 4h"),
    "runs_per_node": Input("pack.runs_per_node", "Runs per node", NUMBER, "as many as fit"),
    "idle_timeout": Input("pack.idle_timeout", "End if idle for", AMOUNT, "120s"),
    "retries": Input("retries", "Retries", NUMBER, "0", "More attempts after a node fails."),
    "continuation": _flag("continuation", "Continuation", "At the walltime, go on in a new job."),
    "max_attempts": Input(
        "continuation.max_attempts", "Jobs, at most", NUMBER, str(_CONTINUATION.max_attempts)
    ),
    "signal": _select(
        "continuation.signal", "Warning signal", (_CONTINUATION.signal, *WARNING_SIGNALS)
    ),
    "warning": Input(
        "continuation.warning", "Time before the walltime", AMOUNT, f"{_CONTINUATION.warning}s"
    ),
    "logs": _flag("metrics.logs", "Read printed metrics", on=True),
    "stop_on_nan": _flag("metrics.stop_on_nan", "Stop on NaN"),
    "stop_on_idle_gpu": Input(
        "metrics.stop_on_idle_gpu", "Stop on idle GPUs", AMOUNT, "never", "After this long: 30m."
    ),
    "tensorboard": _flag(
        "tensorboard", "Keep all curves", "Off keeps only the objective's.", on=True
    ),
    "timeline": _flag("timeline", "Horovod timeline"),
    "mark_cycles": _flag("timeline.mark_cycles", "Mark its cycles"),
    "metrics_paths": Input(
        "metrics.paths",
        "Folders with metrics files",
        LINES,
        "e.g. ~/results",
        "Searched as well as the run's own folder. One on a line.",
    ),
    "patterns": Input(
        "metrics.patterns",
        "Patterns",
        LINES,
        r"e.g. error: (?P<loss>\S+)",
        "Regular expressions with named groups, or picked lines. One on a line.",
    ),
}

# By key prefix, the radio choice that makes those keys active.
_CONDITIONS = {
    "code.upload.": ("source", "upload"),
    "code.git.": ("source", "git"),
    "code.ref.": ("source", "git"),
    "code.path.": ("source", "path"),
    "code.frozen_by.": ("source", "path"),
    "command.": ("program", "command"),
    "script_args.": ("program", "script"),
    "script.": ("program", "script"),
    "candle.": ("program", "candle"),
    "plan.": ("kind", "plan"),
    "search.": ("kind", "search"),
}
DEFAULTS = {name: next(iter(choices)) for name, (_, choices) in GROUPS.items()}


def is_active(key: str, values: Mapping[str, Any]) -> bool:
    """An input that another choice hides keeps its text, but is left out of the file."""
    return all(
        values.get(group, DEFAULTS[group]) == choice
        for start, (group, choice) in _CONDITIONS.items()
        if f"{key}.".startswith(start)
    ) and all(values.get(it) == "true" for it in SWITCHES if key.startswith(f"{INPUTS[it].key}."))
