"""The script that a job runs. It calls the functions of `remote/job.sh` and `remote/pack.sh`."""

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from clusters import launchers, schedulers
from clusters.launchers.base import Launch
from clusters.schedulers import slurm_resources
from clusters.schedulers.base import JobRequest
from clusters.shell import join, path, quote
from experiments.jobscript import batch, layout, metrics_search
from experiments.jobscript.site import Site
from experiments.spec import Spec, command_for
from experiments.spec.checks import with_checks

NO_WALLTIME = 365 * 24 * 3600  # for QBOARD_DEADLINE, when nobody named a limit
MAX_STARTS = 21  # of one job without `continuation`: its first, and 20 requeues


@dataclass(frozen=True)
class Task:
    """What a job script needs to know to execute one attempt of a run."""

    run: int
    attempt: int
    label: str
    params: Mapping[str, object]
    max_starts: int | None = None  # of its job, if earlier attempts have used some up
    variables: Mapping[str, str] = field(default_factory=dict)  # for `remote/resume.sh`
    # For `remote/steps.sh`: the runs that must have succeeded, by their job's directory
    awaits: Mapping[str, Sequence[int]] = field(default_factory=dict)


def request(site: Site, directory: str, token: str) -> JobRequest:
    return JobRequest(
        name=layout.job_name(token),
        directory=layout.job_directory(directory, token),
        resources=site.resources,
        site_directives=tuple(site.directives),
        options=site.options,
    )


def task_line(spec: Spec, task: Task, script_start: str = "") -> str:
    names = [str(task.run), str(task.attempt), task.label, layout.link_name(task.label, task.run)]
    params, command = json.dumps(task.params), script_start or command_for(spec, task.params)
    words = [f"qboard_run {join(names)} {quote(params)}", quote(command)]
    checked = command if spec.candle or spec.script else with_checks(command)
    folders = metrics_search.folder_commands(spec, task.params)
    if checked != command or folders:
        words += map(quote, [checked, *folders])
    variables = "".join(f"{name}={quote(value)}\n" for name, value in task.variables.items())
    return variables + " \\\n  ".join(words)


def private_variables(spec: Spec) -> str:
    """The file `env.sh`. These values may be secrets, so they stay out of the job script."""
    return "".join(f"export {name}={quote(value)}\n" for name, value in spec.env.items())


def script(
    spec: Spec, site: Site, experiment_id: int, directory: str, token: str, task: Task
) -> str:
    """A packed job takes its runs from the spool instead of `task`. Raises `ResourceError`."""
    scheduler = schedulers.get(site.scheduler)
    parts = [
        scheduler.script_header(request(site, directory, token)),
        f"QBOARD_EXPERIMENT_DIR={quote(directory)}\n"
        f"QBOARD_JOB_DIR={layout.job_directory('$QBOARD_EXPERIMENT_DIR', token)}\n"
        f"QBOARD_JOB_ID={scheduler.job_id_expression}\n"
        f"QBOARD_BIN=$QBOARD_EXPERIMENT_DIR/{layout.UPGRADED_BIN}\n"
        "[[ -e $QBOARD_BIN/job.sh ]] || QBOARD_BIN=$QBOARD_EXPERIMENT_DIR/bin\n"
        'source "$QBOARD_BIN/job.sh" || exit',
        metrics_search.GLOB_VARIABLES,
        _function("qboard_hosts", scheduler.hosts_command),
        # Not indented line by line, which would alter the set-up's quoted text.
        "\n  ".join(["qboard_environment() {", *_environment(spec, site, experiment_id)]) + "\n}",
        _launch(spec, site, task),
    ]
    start = f"qboard_start {site.resources.walltime or NO_WALLTIME} {_max_starts(spec, task)}"
    if spec.after:
        start += '\nsource "$QBOARD_BIN/steps.sh" || exit'
    for job_directory, runs in task.awaits.items():
        start += f"\nqboard_require_success {join([job_directory, *map(str, runs)])}"
    if spec.pack is None:
        job = spec.script and batch.read(spec.script, site.scheduler, site.options)
        line = task_line(spec, task, batch.command(spec, job, site.run, task.params) if job else "")
        return "\n\n".join([*parts, f"{start}\n{line}\n"])
    run = site.run
    stays_on_its_node = spec.launcher in ("plain", "torchrun") and run.nodes == 1
    if stays_on_its_node and (site.resources.nodes > 1 or site.scheduler == "cobalt"):
        limits = " ".join(f"{name}={value}" for name, value in _slurm_step_limits(site).items())
        parts.append(_function("qboard_on_host", scheduler.on_host_command(run, limits)))
    at_once = min(spec.max_concurrent or site.slots, site.slots)
    shape = (run.nodes, site.runs_per_node, at_once, run.cpus_per_node, run.gpus_per_node)
    numbers = " ".join(map(str, (*shape, run.walltime, spec.pack.idle_timeout)))
    library = 'source "$QBOARD_BIN/pack.sh" || exit'
    return "\n\n".join([*parts, f"{library}\n{start}\nqboard_pack {numbers}\n"])


def _launch(spec: Spec, site: Site, task: Task) -> str:
    if spec.script:
        return batch.functions(spec, spec.script, site.run, task.params)
    launch = Launch(site.run, site.scheduler, tuple(site.launcher_args), tuple(spec.launcher_args))
    flags = [*site.launcher_args, *spec.launcher_args]
    return _function("qboard_launch", launchers.get(spec.launcher).command(launch), flags)


def _max_starts(spec: Spec, task: Task) -> int:
    """A job that requeues itself must stop even while the portal is off."""
    if spec.pack:
        return MAX_STARTS
    return task.max_starts or (spec.continuation.max_attempts if spec.continuation else MAX_STARTS)


def _function(name: str, body: str, quoted: Sequence[str] = ()) -> str:
    """It is indented, unless that would alter a text that is quoted in it."""
    if not any("\n" in text for text in quoted):
        body = re.sub("(?m)^(?=.)", "  ", body)
    return f"{name}() {{\n{body}\n}}"


def _environment(spec: Spec, site: Site, experiment_id: int) -> list[str]:
    variables = {
        "QBOARD_EXPERIMENT_ID": str(experiment_id),
        "QBOARD_RANKS": str(site.run.ranks),
        "QBOARD_RANK_VARIABLES": quote(" ".join(launchers.get(spec.launcher).rank_variables)),
    }
    if site.run.gpus_per_node:
        variables["QBOARD_GPUS_PER_NODE"] = str(site.run.gpus_per_node)
    if spec.candle:
        variables["QBOARD_MODEL_LOG"] = "1"
    if spec.continuation and site.run.walltime:
        lead_time = min(spec.continuation.warning, site.run.walltime // 2)
        variables["QBOARD_WARNING"] = quote(f"{lead_time} {spec.continuation.signal}")
        variables["QBOARD_STOP_FILE"] = "${QBOARD_PARAMS%/*}/stop"
    if spec.timeline:
        variables["HOROVOD_TIMELINE"] = "$QBOARD_LINKS_DIR/timeline.json"
        if spec.timeline.mark_cycles:
            variables["HOROVOD_TIMELINE_MARK_CYCLES"] = "1"
    if site.container:
        variables["QBOARD_CONTAINER"] = path(site.container)
        variables["QBOARD_CONTAINER_GPUS"] = "1" if _may_have_gpus(site) else ""
    if site.runs_per_node > 1:
        variables["OMP_NUM_THREADS"] = str(site.run.cpus_per_rank)
        variables |= _slurm_step_limits(site)
        if site.scheduler == "slurm" and spec.launcher in ("mpirun", "horovodrun"):
            variables["SLURM_OVERLAP"] = "1"  # MPI's own srun asks for whole nodes
    steps = [f"export {name}={value}" for name, value in variables.items()]
    steps += ["qboard_take_input"] if spec.after else []
    steps += [f"qboard_module {quote(module)}" for module in site.modules]
    if site.setup:
        steps.append(f"qboard_setup {quote(site.setup)}")
    steps += [f"qboard_module {quote(module)}" for module in spec.modules]
    if spec.env:
        steps.append("""qboard_setup 'source "$QBOARD_EXPERIMENT_DIR/env.sh"'""")
    if spec.setup:
        steps.append(f"qboard_setup {quote(spec.setup)}")
    return steps


def _may_have_gpus(site: Site) -> bool:
    """Also where it only asks for such nodes, as by `--constraint=gpu`, and is charged for none."""
    directives = " ".join([*site.run.directives, *site.directives])
    return bool(site.run.gpus_per_node or re.search(r"gpu(?!s?[=:]0)s?\b|(^| )-G", directives))


def _slurm_step_limits(site: Site) -> dict[str, str]:
    """Without these, the first Slurm step on a shared node would take all its memory and GPUs."""
    limits, run = {}, site.run
    if site.scheduler == "slurm" and site.runs_per_node > 1:
        if run.memory_mb and slurm_resources.asks_memory_per_node(site.options):
            limits["SLURM_MEM_PER_NODE"] = str(run.memory_mb)
        if gres := slurm_resources.gres(run.gpus_per_node, site.options):
            limits["SLURM_GRES"] = quote(gres)
    return limits
