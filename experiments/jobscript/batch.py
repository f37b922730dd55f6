"""A user's batch script on one cluster: its resources, and the bash that starts it."""

import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from clusters import schedulers
from clusters.resources import ResourceError, Resources
from clusters.schedulers import slurm_resources
from clusters.schedulers.scripts import Dialect, Header, dialects_in
from clusters.shell import READ_PROFILE, join, quote
from experiments.spec import RunResources, Spec, command_for
from experiments.spec.batch import advice
from experiments.spec.batch.script import ARRAY_INDEX, BatchScript
from experiments.spec.batch.watching import Watched, watched
from experiments.spec.quoting import QuotingError

LIBRARY = 'source "$QBOARD_BIN/batch.sh" || exit'
_LOGIN_FLAG = re.compile(r"--login|-[a-z]*l[a-z]*")
# A login shell's profile may undo the experiment's modules and set-up, so they are applied again.
_AFTER_PROFILE = (
    f"{READ_PROFILE}\numask u=rwx\n"
    '{ source "$QBOARD_ATTEMPT_DIR/environment"; PATH=$QBOARD_PATH; } 2>/dev/null; source "$0"'
)
_LAYOUT = ("nodes", "hosts", "ranks_per_node", "cpus_per_rank", "gpus_per_node", "memory")


@dataclass(frozen=True)
class BatchJob:
    script: BatchScript
    scheduler: str
    options: Mapping[str, str]
    dialect: Dialect | None  # None for a script with no directives
    header: Header


def read(script: BatchScript, scheduler: str, options: Mapping[str, str]) -> BatchJob:
    """Its directives as this cluster takes them. Raises `ResourceError`."""
    dialect = _dialect(script, scheduler)
    try:
        header = dialect.read(script.text, options) if dialect else Header()
    except ValueError as error:
        raise ResourceError("script", f"{script.filename} {error}") from None
    if header.array != script.header.array:
        raise ResourceError("script", "Its directives for two schedulers give different arrays.")
    return BatchJob(script, scheduler, options, dialect, header)


def resources(job: BatchJob, own: RunResources) -> Resources:
    """The script's, with what the experiment file gives in their place."""
    header, numbers = job.header, own.to_resources()
    if job.dialect is None:
        return numbers
    given = {key: getattr(own, key) for key in own.model_fields_set if getattr(own, key) != []}
    layout = {key: given[key] for key in _LAYOUT if key in given}
    run = Resources(
        queue=own.queue or header.queue,
        allocation=own.allocation or header.allocation,
        walltime=own.walltime or header.walltime,
        nodes=own.nodes if given.keys() & {"nodes", "hosts"} else header.nodes,
        ranks_per_node=own.ranks_per_node or header.ranks_per_node,
        cpus_per_rank=given.get("cpus_per_rank", header.cpus_per_rank),
        gpus_per_node=given.get("gpus_per_node", header.gpus_per_node),
        memory_mb=own.memory or header.memory_mb,
    )
    if job.scheduler == "direct":
        return _without_scheduler(job.script, job.dialect, run)
    passed = [option.typed for option in header.passed_without(given)]
    if layout and job.scheduler != "slurm" and "layout" not in header.setters:
        return replace(run, hosts=numbers.hosts, directives=(*passed, *own.directives))
    if "memory" in layout and job.scheduler == "slurm":
        del layout["memory"]
        passed += filter(None, [slurm_resources.memory(run, job.options)])
    passed += filter(None, (job.dialect.replacement(*it, job.options) for it in layout.items()))
    return replace(run, directives=(*passed, *own.directives), from_script=True)


def queue_name(job: BatchJob, own: RunResources) -> str | None:
    """None if the script names several queues, or a pattern."""
    if job.scheduler == "direct":
        return own.queue
    return own.queue or (None if "queue" in job.header.setters else job.header.queue)


def sure_part(job: BatchJob, run: Resources, min_nodes: int | None) -> Resources:
    """What can be checked against a queue's limits. The scheduler may choose the nodes."""
    if job.header.has_exact_nodes:
        return run
    return Resources(nodes=min_nodes or 1, walltime=run.walltime)


def warnings(script: BatchScript | None, scheduler: str) -> list[str]:
    if scheduler != "direct" or not script or not (dialect := _dialect(script, scheduler)):
        return []
    return [
        f"This cluster has no scheduler. Of the {dialect.prefix} lines, only the name, the "
        "walltime, the array, the directory and the files for output apply."
    ]


def labels_ranks(spec: Spec, run: Mapping[str, Any]) -> bool:
    """Whether the script's launchers put the rank before each line. `run` is from the site."""
    has_ranks = run["nodes"] * run["ranks_per_node"] > 1
    return bool(spec.script and _watched(spec.script, spec.script.text, has_ranks).labels_ranks)


def functions(spec: Spec, script: BatchScript, run: Resources, params: Mapping[str, object]) -> str:
    """What the job script defines in place of a launcher."""
    text = _filled(spec, spec.script_template, params) if spec.script_template else script.text
    text = _watched(script, text, run.ranks > 1).text
    path = _path(script)
    return (
        f"{LIBRARY}\nqboard_signal_child=qboard_signal_script\n\n"
        f"qboard_script={quote(text)}\n\n"
        "qboard_launch() {\n"
        f'  rm -f {path} && qboard_retry_if_full qboard_write {path} "$qboard_script" || return\n'
        f'  chmod u+x {path}\n  qboard_launch_script "$@"\n}}'
    )


def command(spec: Spec, job: BatchJob, run: Resources, params: Mapping[str, object]) -> str:
    """Gives the script the variables, the directory and the files that its scheduler would."""
    script, scheduler, header, dialect = job.script, job.scheduler, job.header, job.dialect
    program, *flags = script.interpreter(header)
    lines = [LIBRARY, f"export QBOARD_JOB_NAME={quote(header.name or script.filename)}"]
    if header.array:
        lines.append(f"qboard_join_array {quote(str(params[ARRAY_INDEX]))}")
    variables = dict(header.variables)
    if dialect and scheduler == "direct":
        sizes = {"cpus_per_rank": run.cpus_per_rank, "cpus_per_node": run.cpus_per_node}
        variables |= {name: it.format(**sizes) for name, it in dialect.stand_in_variables.items()}
    lines += [f"export {name}={word}" for name, word in variables.items()]
    if header.array and scheduler in ("slurm", "gridengine"):
        lines.append(f"qboard_translate_for_{scheduler}")
    if header.directory:
        lines.append(f"cd -- {header.directory} || exit")
    lines += _redirections(header)
    if header.starts_at_home and not header.directory and (first := advice.first_directory(script)):
        lines.append(f"[[ -d {first} || ! -d ~/{first} ]] || cd")
    start = [program, *flags]
    if program == "bash" and (header.is_login or any(map(_LOGIN_FLAG.fullmatch, flags))):
        lines.append("export QBOARD_PATH=$PATH")
        start = [program, "--noprofile", *flags, "-l", "-c", _AFTER_PROFILE]
    lines.append(f"exec {join(start)} {_path(script)} {spec.script_args}")
    return _filled(spec, "\n".join(lines), params)


def _filled(spec: Spec, text: str, params: Mapping[str, object]) -> str:
    own = {name: value for name, value in params.items() if name != ARRAY_INDEX}
    return command_for(spec.as_command(text), own)


def _redirections(header: Header) -> list[str]:
    def copy(word: str) -> str:
        return f">(qboard_copy_output {word}{' -a' * header.appends})"

    lines = [f"exec <{header.stdin} || exit"] if header.stdin else []
    is_joined = header.is_joined or header.stderr == header.stdout
    if header.stderr and not is_joined:
        lines.append(f"exec 2> {copy(header.stderr)}")
    if header.stdout:
        lines.append(f"exec > {copy(header.stdout)}{' 2>&1' * is_joined}")
    return lines


def _path(script: BatchScript) -> str:
    """In the run's own copy of the code, wherever the set-up has gone. `dirname $0` leads there."""
    return f'"$QBOARD_START_DIR"/{quote(f".qboard-{script.filename}")}'


def _watched(script: BatchScript, text: str, has_ranks: bool) -> Watched:
    if script.language == "bash":
        with suppress(QuotingError):
            return watched(text, has_ranks=has_ranks)
    return Watched(text, False)


def _dialect(script: BatchScript, scheduler: str) -> Dialect | None:
    written_for = dialects_in(script.text)
    for dialect in written_for:
        if scheduler in (*dialect.schedulers, "direct"):
            return dialect
    if not written_for:
        return None
    theirs, ours = written_for[0], schedulers.get(scheduler).title
    raise ResourceError(
        "script",
        f"{script.filename} has {theirs.prefix} lines, for {theirs.title}, and this cluster's "
        f"scheduler is {ours}. Choose a cluster with {theirs.title}, or rewrite those lines, and "
        f"the variables that the script uses, for {ours}.",
    )


def _without_scheduler(script: BatchScript, dialect: Dialect, run: Resources) -> Resources:
    launcher = re.search(r"(?m)^[^#\n]*?\b(srun|aprun)\b", script.text)
    if run.nodes > 1 or launcher:
        needs = launcher[1] if launcher else f"{run.nodes} nodes"
        raise ResourceError(
            "script",
            f"{script.filename} needs {needs}, and this cluster is one machine with no scheduler. "
            f"Choose a cluster with {dialect.title}.",
        )
    return replace(run, queue="", allocation="")
