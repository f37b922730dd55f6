"""What a cluster's description adds to an experiment file. It is kept with the experiment."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any, Self

from clusters import schedulers
from clusters.models import Account, BaseEnvironment, Cluster, Environment, Queue
from clusters.models.site import lines
from clusters.resources import ResourceError, Resources
from clusters.sites import environments, limits
from experiments.jobscript import batch
from experiments.spec import Spec, SpecError


@dataclass(frozen=True)
class Site:
    """The cluster's settings as they applied to one experiment. Stored as `Experiment.site`."""

    scheduler: str
    resources: Resources  # of a job
    run: Resources  # the same, unless runs are packed
    packed: bool
    runs_per_node: int
    directives: list[str]
    options: dict[str, str]
    modules: list[str]
    setup: str
    container: str
    launcher_args: list[str]

    @property
    def slots(self) -> int:
        """How many runs one job holds at once."""
        return self.resources.nodes // self.run.nodes * self.runs_per_node

    def to_json(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> Self:
        def resources(fields: dict[str, Any]) -> Resources:
            lists: dict[str, Any] = {name: tuple(fields[name]) for name in ("hosts", "directives")}
            return Resources(**fields | lists)

        parts: dict[str, Any] = {name: resources(data[name]) for name in ("resources", "run")}
        return cls(**data | parts)


def resolve(spec: Spec, account: Account, runs: int) -> Site:
    """Apply the site's defaults and limits. Raises `ResourceError`."""
    cluster = account.cluster
    queues = list(cluster.queues.all())
    options = {name: str(value) for name, value in cluster.options.items()}
    script = batch.read(spec.script, cluster.scheduler, options) if spec.script else None
    name = batch.queue_name(script, spec.resources) if script else spec.resources.queue
    own = _run_directives(spec, script)
    is_described = name is not None and _is_described(cluster, queues, own)
    queue = limits.choose_queue(queues, name or "") if is_described else None
    run = _run_resources(spec, account, queue, script)
    if spec.continuation and not run.walltime:
        raise ResourceError("resources.walltime", "Continuation needs a walltime to go past.")
    job, runs_per_node = run, 1
    if spec.pack:
        if run.hosts:
            raise ResourceError("resources.hosts", "Packed runs cannot name their hosts.")
        needed = -(-min(spec.max_concurrent or runs, runs) // spec.pack.nodes)
        runs_per_node = _runs_per_node(spec, cluster, queue, run, needed)
        job = replace(
            run,
            nodes=spec.pack.nodes,
            walltime=spec.pack.walltime,
            ranks_per_node=run.ranks_per_node * runs_per_node,
            gpus_per_node=run.gpus_per_node * runs_per_node,
            memory_mb=run.memory_mb and run.memory_mb * runs_per_node,
        )
    if queue:
        known = batch.sure_part(script, job, queue.min_nodes) if script else job
        limits.check(queue, queues, known, has_exact_nodes=known is job)
    environment = _environment(account, spec.environment)
    if script and not spec.environment:  # it loads its own software
        environment = Environment()
    return Site(
        scheduler=cluster.scheduler,
        resources=job,
        run=run,
        packed=spec.pack is not None,
        runs_per_node=runs_per_node,
        directives=[*lines(cluster.directives), *lines(queue.directives if queue else "")],
        options=options,
        modules=list(lines(environment.modules)),
        setup=environments.activation(environment),
        container=environment.container,
        launcher_args=environments.launcher_args(environment, spec.launcher),
    )


def as_spec_error(spec: Spec, error: ResourceError) -> SpecError:
    """A packed job's size and length come from `pack`, and not from `resources`."""
    key = error.field.removeprefix("resources.")
    if spec.script and key != error.field and key not in spec.resources.model_fields_set:
        return SpecError.at("script", str(error))
    is_pack_field = spec.pack and error.field in ("resources.nodes", "resources.walltime")
    field = error.field.replace("resources", "pack") if is_pack_field else error.field
    return SpecError.at(field, str(error))


def _run_directives(spec: Spec, script: batch.BatchJob | None) -> Sequence[str]:
    return (
        batch.resources(script, spec.resources).directives if script else spec.resources.directives
    )


def _is_described(cluster: Cluster, queues: list[Queue], directives: Sequence[str]) -> bool:
    """False if the directives send the job to a Slurm cluster of which no queue is known."""
    usual = schedulers.get(cluster.scheduler).routed(lines(cluster.directives))
    return usual.routed(directives) in (usual, *(usual.routed(lines(q.directives)) for q in queues))


def _run_resources(
    spec: Spec, account: Account, queue: Queue | None, script: batch.BatchJob | None
) -> Resources:
    # A site's default number of ranks is for MPI programs: it must not multiply a plain script.
    default_ranks = queue.default_ranks_per_node if queue and spec.launcher != "plain" else 1
    run = (
        batch.resources(script, spec.resources)
        if script
        else spec.resources.to_resources(default_ranks)
    )
    run = replace(run, allocation=run.allocation or account.allocation)
    if account.cluster.needs_allocation and not run.allocation:
        raise ResourceError(
            "resources.allocation",
            f"Cluster {account.cluster} charges each job to an account (-A). "
            "Name one here, or on your account's page.",
        )
    if queue is None:
        return run
    default = int(queue.default_walltime.total_seconds()) if queue.default_walltime else None
    return replace(run, queue=queue.name, walltime=run.walltime or default)


def _runs_per_node(
    spec: Spec, cluster: Cluster, queue: Queue | None, run: Resources, needed: int
) -> int:
    asked = spec.pack.runs_per_node if spec.pack else None
    # Cray's ALPS never puts two apruns on one node.
    if run.nodes > 1 or cluster.scheduler == "cobalt":
        if asked and asked > 1:
            raise ResourceError("pack.runs_per_node", "These runs cannot share their nodes.")
        return 1
    if asked:
        return asked
    queue = queue or Queue()
    fits = [(queue.max_cpus_per_node or cluster.slots or 0) // run.cpus_per_node, needed]
    if run.gpus_per_node:
        fits.append((queue.max_gpus_per_node or 0) // run.gpus_per_node)
    if run.memory_mb and queue.max_memory_mb:
        fits.append(queue.max_memory_mb // run.memory_mb)
    return max(min(fits), 1)


def _environment(account: Account, name: str | None) -> BaseEnvironment:
    cluster, known = account.cluster, environments.available(account)
    for environment in known:
        if environment.name == name or (name is None and environment.is_default):
            return environment
    if name is None:
        return Environment()
    choices = f"Choose from {', '.join(map(str, known))}." if known else "It has none."
    raise ResourceError("environment", f"Cluster {cluster} has no environment {name}. {choices}")
