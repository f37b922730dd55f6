"""What is allowed in a spec, but probably not what was meant."""

import re
from collections.abc import Iterator
from itertools import chain, islice

from clusters.text import shown
from experiments.spec.batch import advice
from experiments.spec.directions import measure
from experiments.spec.limits import MAX_PROBLEMS
from experiments.spec.model import Spec
from experiments.spec.placeholders import ARGS, placeholders
from experiments.spec.search import METHODS
from experiments.spec.spaces import grid_size

PARAMS_FILE = "QBOARD_PARAMS"

_SECOND_SHELL = re.compile(r"""\b(eval|(ba|z|da)?sh +-\w*c) +("[^"]{0,500}|'[^']{0,500})?\{\{""")


def spec_warnings(spec: Spec, *, reads_params_file: bool = False) -> list[str]:
    """`reads_params_file` says that the code is known to use $QBOARD_PARAMS."""
    sources = (
        _batch_warnings,
        *(() if reads_params_file else (_unused_parameters,)),
        _command_warnings,
        _plan_warnings,
        _search_warnings,
        about_the_objective,
        _other_warnings,
    )
    return list(islice(chain.from_iterable(source(spec) for source in sources), MAX_PROBLEMS))


def _batch_warnings(spec: Spec) -> Iterator[str]:
    command = spec.as_command().command or ""
    return (
        advice.about_script(spec.script, command) if spec.script else advice.about_command(command)
    )


def _unused_parameters(spec: Spec) -> Iterator[str]:
    spec = spec.as_command()
    if not (text := spec.command):
        return
    used = placeholders(text)
    if ARGS in used or PARAMS_FILE in text + spec.setup:
        return
    varied, space = set(_varied_parameters(spec)), spec.search.space if spec.search else {}
    names = dict.fromkeys([*space, *spec.plan_parameters, *spec.params])
    for name in sorted((it for it in names if it not in used), key=lambda it: it not in varied):
        fact = "varies between runs" if name in varied else "is recorded as a parameter"
        yield (
            f"{name} {fact}, but the command never passes it to your program. Add "
            f"{{{{{name}}}}} or {{{{args}}}} to the command, unless it reads $QBOARD_PARAMS."
        )


def _command_warnings(spec: Spec) -> Iterator[str]:
    spec = spec.as_command()
    if spec.command is None:
        return
    used = placeholders(spec.command)
    for name, dimension in spec.search.space.items() if spec.search else ():
        if name in used and "requires" in dimension and name not in spec.params:
            yield (
                f"{name} has a condition, so in some runs {{{{{name}}}}} is empty text. "
                "Give it a default under params, or use {{args}}."
            )
    if _SECOND_SHELL.search(spec.command):
        yield (
            "A placeholder is inside text for eval or sh -c, which reads its value as code. "
            "Pass it as an argument: sh -c '... \"$1\"' sh {{name}}."
        )


def _varied_parameters(spec: Spec) -> list[str]:
    is_repeated = (spec.repeats or 1) > 1 or (spec.search and spec.search.confirm)
    seed = [spec.seed_parameter().name] if is_repeated else []
    if spec.search:
        return seed + [
            name
            for name, dimension in spec.search.space.items()
            if "requires" in dimension or grid_size({name: dimension}) != 1
        ]
    rows = [row.params for row in spec.plan or []]
    return seed + [
        name
        for name in spec.plan_parameters
        for default in [spec.params.get(name)]
        if any(row.get(name, default) != rows[0].get(name, default) for row in rows)
    ]


def _plan_warnings(spec: Spec) -> Iterator[str]:
    cells = [(name, it, run.label) for run in spec.plan or [] for name, it in run.params.items()]
    numeric = {name for name, value, _ in cells if type(value) in (int, float)}
    for name, value, label in cells:
        if name in numeric and isinstance(value, str):
            numeric.remove(name)
            yield f"{name} is the text {shown(value)} in run {label}, and a number in other runs."
    spellings: dict[str, str] = {}
    for name in [*spec.params, *spec.plan_parameters]:
        if (first := spellings.setdefault(name.lower(), name)) != name:
            yield f"{first} and {name} differ only in letter case, and are two parameters."


def _search_warnings(spec: Spec) -> Iterator[str]:
    if (search := spec.search) is None:
        return
    for name, dimension in search.space.items():
        if name in spec.params and "requires" not in dimension:
            yield f"The fixed value of {name} has no effect, since the search sets it in every run."
    if METHODS[search.method].adaptive and search.budget <= search.design_size:
        yield (
            f"All {search.budget} runs belong to the initial design, so {search.method} never "
            "learns from a result. Make max_budget larger than design_size."
        )


def about_the_objective(spec: Spec) -> Iterator[str]:
    metric, goal = spec.objective.metric, spec.objective.goal
    if metric and (found := measure(metric)) and (usual := found[1]) != goal:
        better = "higher" if usual == "max" else "lower"
        yield f"{metric} is {goal}imised. If {better} is better, set objective.goal to {usual}."


def _other_warnings(spec: Spec) -> Iterator[str]:
    if spec.launcher == "plain" and not spec.script and spec.resources.nodes > 1:
        yield (
            f"The plain launcher is for one node, and resources.nodes is {spec.resources.nodes}. "
            "Choose another launcher, such as mpirun or srun."
        )
