"""An environment as bash."""

import shlex

from clusters.models import Environment
from clusters.shell import quote


def activation(environment: Environment) -> str:
    """What follows its modules."""
    steps = []
    if environment.conda:
        # `conda activate` needs conda's shell function, which a job's shell does not have.
        steps += [
            'conda_hook=$("${CONDA_EXE:-conda}" shell.bash hook)',
            'eval "$conda_hook"',
            f"conda activate {path(environment.conda)}",
        ]
    if environment.venv:
        steps.append(f"source {path(environment.venv.rstrip('/') + '/bin/activate')}")
    if environment.setup.strip():
        steps.append(environment.setup.replace("\r\n", "\n").strip())
    return "\n".join(steps)


def launcher_args(environment: Environment, launcher: str) -> list[str]:
    return shlex.split(environment.launcher_args.get(launcher, ""))


def path(text: str) -> str:
    """One bash word for a path that may start with `~/`."""
    return f'"$HOME"/{quote(text[2:])}' if text.startswith("~/") else quote(text)
