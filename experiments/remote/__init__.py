"""Programs that run on the cluster. The shell ones need bash 4.2 and GNU tools, nothing more."""

from functools import cache
from importlib.resources import files

# Copied into each experiment's `bin/`. The others are sent with the command that uses them.
INSTALLED = (
    "batch.sh",
    "candle_runner.py",
    "code.sh",
    "command.sh",
    "conda.sh",
    "definitions.sh",
    "gpus.sh",
    "job.sh",
    "pack.sh",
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
    return files(__name__).joinpath(name).read_text(encoding="utf-8")
