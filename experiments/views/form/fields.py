"""The form's inputs. They take any text: `experiments.spec` is the one judge of it."""

from collections.abc import Iterable
from typing import Any

from django import forms

from clusters import launchers
from clusters.models import Cluster, Queue
from experiments.spec.search import METHODS
from experiments.spec.units import write_duration

# Each input that stands for one key of the experiment file, and that key.
KEYS = {
    **{it: it for it in ("name", "cluster", "project", "environment", "command", "launcher")},
    **{it: it for it in ("launcher_args", "modules", "setup", "env", "params", "plan")},
    **{it: it for it in ("max_concurrent", "max_node_hours")},
    **{it: f"code.{it}" for it in ("git", "ref", "path")},
    **{it: f"resources.{it}" for it in ("queue", "allocation", "nodes", "ranks_per_node")},
    **{it: f"resources.{it}" for it in ("cpus_per_rank", "gpus_per_node", "memory", "walltime")},
    **{it: f"objective.{it}" for it in ("metric", "goal", "pick", "across")},
    **{it: f"search.{it}" for it in ("space", "method", "design_size", "propose_points", "seed")},
    **{it: f"search.{it}" for it in ("max_iterations", "max_budget", "asynchronous")},
    "early_stopping": "search.early_stopping",
    "candle_script": "candle.script",
    "candle_dir": "candle.dir",
    "pack_nodes": "pack.nodes",
    "pack_walltime": "pack.walltime",
    "files": "code.upload",
}

# Of each group of radio buttons: the inputs that count only under one choice.
CHOICES = {
    "source": {"upload": ("files",), "git": ("git", "ref"), "path": ("path",)},
    "program": {"command": ("command",), "candle": ("candle_script", "candle_dir")},
    "kind": {
        "single": (),
        "plan": ("plan",),
        "search": tuple(name for name, key in KEYS.items() if key.startswith("search.")),
    },
}

_PLAIN = {"autocapitalize": "off", "spellcheck": "false"}


def _line(label: str, example: str = "", hint: str = "", **attrs: str) -> forms.CharField:
    widget = forms.TextInput({"placeholder": example, **_PLAIN, **attrs})
    return forms.CharField(label=label, help_text=hint, required=False, widget=widget)


def _count(label: str, default: str = "", hint: str = "") -> forms.CharField:
    return _line(label, default, hint, inputmode="numeric")


def _text(label: str, example: str, hint: str = "", rows: int = 3) -> forms.CharField:
    widget = forms.Textarea({"placeholder": example, "rows": rows, **_PLAIN})
    return forms.CharField(label=label, help_text=hint, required=False, widget=widget, strip=False)


def _select(label: str, values: Iterable[str] = (), hint: str = "") -> forms.CharField:
    """The first value is the experiment file's default."""
    choices = [(it, it) for it in values]
    initial = choices[0][0] if choices else None
    widget = forms.Select(choices=choices)
    return forms.CharField(
        label=label, help_text=hint, required=False, widget=widget, initial=initial
    )


def _switch(label: str) -> forms.CharField:
    widget = forms.Select(choices=[("", "off"), ("true", "on")])
    return forms.CharField(label=label, required=False, widget=widget)


def _radios(label: str, **choices: str) -> forms.ChoiceField:
    return forms.ChoiceField(
        label=label,
        choices=list(choices.items()),
        initial=next(iter(choices)),
        required=False,
        widget=forms.RadioSelect,
    )


class _Files(forms.FileInput):
    allow_multiple_selected = True


class Inputs(forms.Form):
    token = forms.CharField(required=False, widget=forms.HiddenInput)
    name = _line("Name")
    cluster = _select("Cluster")
    project = _select("Project", hint="Its members see the experiment.")

    source = _radios("Code", upload="Upload", git="Git", path="On the cluster")
    upload = forms.CharField(required=False)
    git = _line("Repository", "git@example.org:lab/model.git", "It is cloned on the cluster.")
    ref = _line("Branch, tag or commit", "the default branch")
    path = _line("Directory", "~/projects/model", "It is copied, so later edits change no run.")

    program = _radios("Program", command="Command", candle="CANDLE model")
    command = _text(
        "Command",
        "python train.py --lr {{lr}}",
        "Bash, run by every rank. {{lr}} is one parameter; {{args}} is --name value for each.",
        rows=2,
    )
    candle_script = _line("Module", "mnist_mlp_candle", "It has initialize_parameters() and run().")
    candle_dir = _line("Its folder", ".", "Within the code, or an absolute path.")
    params = _text("Parameters", "lr: 0.01\nepochs: 20", "One on a line.")

    queue = _line("Queue", "the default")
    nodes = _count("Nodes", "1")
    ranks_per_node = _count("Ranks per node", "the default")
    cpus_per_rank = _count("CPUs per rank", "1")
    gpus_per_node = _count("GPUs per node", "0")
    memory = _line("Memory per node", "e.g. 16G")
    walltime = _line("Walltime", "90m, 02:00:00")
    allocation = _line("Allocation", "your account's")
    launcher = _select("Launcher", launchers.NAMES)
    launcher_args = _line("Launcher flags")

    environment = _select("Environment")
    modules = _line("Modules", "e.g. cuda/12.2 openmpi", "Loaded in this order.")
    env = _text("Variables", "OMP_NUM_THREADS=4", "One on a line. Only you see the values.", 2)
    setup = _text("Set-up", "conda activate my-env", "Bash, run once before the launcher.", 2)

    kind = _radios("Runs", single="One run", plan="A plan", search="A search")
    plan_file = forms.Field(
        label="Plan file",
        help_text="One run on a line or row: JSON lines, YAML, CSV or xlsx.",
        required=False,
        widget=forms.FileInput,
    )
    plan_kept = forms.CharField(required=False)
    plan = _text("Or type the plan", "id,lr\nslow,0.0001\nfast,0.01", rows=4)
    space_file = forms.Field(
        label="Search-space file",
        help_text="YAML, an mlrMBO parameter set (.R) or CANDLE's GA JSON.",
        required=False,
        widget=forms.FileInput,
    )
    space_kept = forms.CharField(required=False)
    space = _text(
        "Or type the space",
        "lr: {type: float, low: 1e-5, high: 0.1, log: true}\n"
        "layers: {type: int, low: 1, high: 8}\n"
        "optimizer: {type: categorical, values: [adam, sgd]}",
        rows=4,
    )
    method = _select("Method", METHODS)
    design_size = _count("Initial runs", "10")
    propose_points = _count("Runs per round", "5")
    max_iterations = _count("Rounds", "3")
    max_budget = _count("Run budget", "no limit")
    seed = _count("Seed", "0")
    asynchronous = _switch("Asynchronous")
    early_stopping = _switch("Early stopping")

    metric = _line("Metric", "val_loss, else loss")
    goal = _select("Goal", ("min", "max"))
    pick = _select("Value of the curve", ("last", "best"))
    across = _select("Across ranks", ("first", "mean"))

    max_concurrent = _count("Runs at a time", "no limit")
    max_node_hours = _line("Node-hour budget", "no limit", inputmode="decimal")
    pack_nodes = _count("Pack: nodes", "not packed")
    pack_walltime = _line("Pack: walltime", "e.g. 4h")

    extra = _text(
        "Further keys",
        "timeline: true\nmetrics: {stop_on_nan: true}\nresources: {hosts: [node1, node2]}",
        "YAML, for whatever else an experiment file can say.",
        rows=4,
    )

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        # Not declared above, since a form has an attribute of this name.
        self.fields["files"] = forms.Field(
            label="Files, or a zip or tar archive",
            help_text="What .gitignore names is left out. The code is frozen when you submit.",
            required=False,
            widget=_Files,
        )


def place_widgets(cluster: Cluster | None) -> dict[str, forms.Widget]:
    """The inputs that follow the cluster. Where no queues are described, any name will do."""
    queues = list(cluster.queues.all()) if cluster else []
    environments = list(cluster.environments.all()) if cluster else []
    queue_choices = [_default(queues, "the scheduler's"), *((it.name, _about(it)) for it in queues)]
    names = [_default(environments, "none"), *((it.name, it.name) for it in environments)]
    queue = forms.Select(choices=queue_choices) if queues else _line("", "the default").widget
    return {"queue": queue, "environment": forms.Select(choices=names)}


def _default(rows: list[Any], otherwise: str) -> tuple[str, str]:
    return "", next((f"default: {it.name}" for it in rows if it.is_default), otherwise)


def _about(queue: Queue) -> str:
    limits = [f"{queue.max_nodes} nodes"] if queue.max_nodes else []
    if queue.max_walltime:
        limits.append(write_duration(int(queue.max_walltime.total_seconds())))
    return f"{queue.name} (up to {', '.join(limits)})" if limits else queue.name
