"""How a batch script combines with the other keys of an experiment file."""

from typing import Any

from clusters.text import shown
from experiments.spec.batch.script import ARRAY_INDEX, BatchScript, read_script
from experiments.spec.errors import SpecError
from experiments.spec.fields import plain_key
from experiments.spec.limits import MAX_NAME, MAX_RUNS
from experiments.spec.placeholders import check_command
from experiments.spec.plans import PlannedRun
from experiments.spec.search import Search
from experiments.spec.syntax import parse_command
from experiments.spec.values import Params


def with_default_name(document: dict[str, Any]) -> dict[str, Any]:
    given = {plain_key(key): value for key, value in document.items()}
    if not given.get("script") or given.get("name") not in (None, ""):
        return document
    try:
        name = read_script(given["script"]).default_name
    except ValueError:  # which is reported for `script`
        name = "script"
    return {key: it for key, it in document.items() if plain_key(key) != "name"} | {"name": name}


def check_arguments(words: str, parameters: list[str]) -> None:
    try:
        check_command(words, [name for name in parameters if name != ARRAY_INDEX])
    except SpecError as error:
        raise ValueError(error.problems[0].message) from None
    command = parse_command(f": {words}")[0].pipelines[0].commands[0]
    if command.word_ends[-1] != len(words) + 2:
        raise ValueError("must be only arguments. Put quotes around any ; & | # < or >")


def check_array(
    script: BatchScript, params: Params, plan: list[PlannedRun] | None, search: Search | None
) -> None:
    if (array := script.header.array) is None:
        return
    if search and ARRAY_INDEX not in params:
        raise ValueError(
            "is an array, and a search needs one run for each point. Remove the array from the "
            f"script, or choose one of its tasks with params.{ARRAY_INDEX}"
        )
    rows = [params | row.params for row in plan] if plan else [params]
    for index in (row[ARRAY_INDEX] for row in rows if ARRAY_INDEX in row):
        if type(index) is not int or index < 0:
            raise ValueError(f"needs a whole number as {ARRAY_INDEX}, not {shown(index)}")
    if sum(1 if ARRAY_INDEX in row else len(array.indices) for row in rows) > MAX_RUNS:
        raise ValueError(f"is an array, which with the plan gives more than {MAX_RUNS:,} runs")


def array_runs(script: BatchScript, runs: list[PlannedRun], *, is_plan: bool) -> list[PlannedRun]:
    """Each run once for each task of the array, unless it names its task."""
    if (array := script.header.array) is None:
        return runs
    tasks: list[PlannedRun] = []
    for run in runs:
        stem = run.label[: MAX_NAME - 10] if is_plan else "task"
        each = (PlannedRun(f"{stem}-{n}", run.params | {ARRAY_INDEX: n}) for n in array.indices)
        tasks += [run] if ARRAY_INDEX in run.params else each
    return tasks
