"""Programs that run on the cluster. The shell ones need bash 4.2 and GNU tools, nothing more."""

from functools import cache
from importlib.resources import files

from clusters.shell import PLAIN_SHELL

# Copied into each experiment's `bin/`. The others are sent with the command that uses them.
INSTALLED = (
    "batch.sh",
    "candle_runner.py",
    "code.sh",
    "command.sh",
    "conda.sh",
    "definitions.sh",
    "gpu_choice.sh",
    "gpus.sh",
    "job.sh",
    "pack.sh",
    "plain_shell.sh",
    "processes.sh",
    "provenance.sh",
    "rank.sh",
    "record.sh",
    "relay.sh",
    "resume.sh",
    "sampler.sh",
    "search.sh",
    "signals.sh",
    "sitecustomize.py",
    "slot.sh",
    "snapshot.sh",
    "steps.sh",
    "timeline.py",
    "usage.sh",
    "watch.sh",
)


@cache
def source(name: str) -> str:
    if name == "plain_shell.sh":  # every command of the portal's begins with it too
        return f"{PLAIN_SHELL}\n"
    return files(__name__).joinpath(name).read_text(encoding="utf-8")
