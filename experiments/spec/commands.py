"""The command of each run."""

from collections.abc import Mapping

from clusters.shell import join, quote
from experiments.spec.directions import RESULT
from experiments.spec.model import Spec
from experiments.spec.placeholders import render_command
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


def command_for(spec: Spec, params: Mapping[str, object]) -> str:
    """The bash text that each rank of a run executes."""
    if spec.candle:
        return _candle_command(spec.candle, spec.objective)
    return render_command(spec.command or "", params, spec.args)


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
