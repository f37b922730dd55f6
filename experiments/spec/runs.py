"""The runs that a spec stands for, and the command of each."""

from collections.abc import Mapping

from clusters.shell import join, quote
from experiments.spec.directions import RESULT
from experiments.spec.model import Spec
from experiments.spec.placeholders import render_command
from experiments.spec.plans import PlannedRun, default_label
from experiments.spec.sections import Candle, Objective

# An environment that has only `python`, or puts it ahead of the system's `python3`, means that one.
_FIND_PYTHON = """\
qboard_python=python3
IFS=: read -ra qboard_path <<< "$PATH"
for qboard_dir in "${qboard_path[@]}"; do
  if [ -x "$qboard_dir/python3" ]; then break; fi
  if [ -x "$qboard_dir/python" ]; then qboard_python=python; break; fi
done
"""


def planned_runs(spec: Spec) -> list[PlannedRun]:
    """The runs known beforehand: for a search, its grid or its initial design."""
    rows = spec.plan or [PlannedRun(default_label(1), {})]
    if search := spec.search:
        from experiments.search import suggest  # loads scipy

        count = search.budget if search.method == "grid" else min(search.design_size, search.budget)
        known = search.warm_start if isinstance(search.warm_start, list) else []
        history = [(params, y if spec.objective.goal == "min" else -y) for params, y in known]
        points = suggest(
            search.space, history, count, search.seed, search.method, design_size=search.design_size
        )
        rows = [PlannedRun(default_label(n), point) for n, point in enumerate(points, 1)]
    return [PlannedRun(row.label, spec.params | row.params) for row in rows]


def command_for(spec: Spec, params: Mapping[str, object]) -> str:
    """The bash text that each rank of a run executes."""
    if spec.candle:
        return _candle_command(spec.candle, spec.objective)
    return render_command(spec.command or "", params)


def _candle_command(candle: Candle, objective: Objective) -> str:
    settings = {
        "metric": None if objective.metric == RESULT else objective.metric,
        "goal": objective.goal,
        "pick": objective.pick,
        "model-name": candle.model_name,
        "framework": candle.framework,
        "timeout": candle.timeout,
    }
    options = join(f"--{name}={value}" for name, value in settings.items() if value is not None)
    runner = '"${QBOARD_BIN:-$QBOARD_EXPERIMENT_DIR/bin}/candle_runner.py"'
    model = f"{quote(candle.dir)} {quote(candle.script)}"
    return f'{_FIND_PYTHON}"$qboard_python" {runner} {options} -- {model}'
