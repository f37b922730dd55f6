"""The resources that a job requests, independent of the scheduler."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Resources:
    queue: str = ""
    allocation: str = ""
    nodes: int = 1
    ranks_per_node: int = 1
    cpus_per_rank: int = 1
    gpus_per_node: int = 0
    memory_mb: int | None = None  # for each node
    walltime: int | None = None  # seconds; None leaves it to the queue
    hosts: tuple[str, ...] = ()  # if given, one for each node
    directives: tuple[str, ...] = ()  # the user's extra ones, without the scheduler's prefix
    # The directives are a batch script's. They ask for the nodes, CPUs, GPUs and memory, which the
    # numbers above then only describe.
    from_script: bool = False

    @property
    def ranks(self) -> int:
        return self.nodes * self.ranks_per_node

    @property
    def cpus_per_node(self) -> int:
        return self.ranks_per_node * self.cpus_per_rank


class ResourceError(ValueError):
    """A request that this scheduler, launcher or queue cannot meet."""

    def __init__(self, field: str, message: str) -> None:
        super().__init__(message)
        self.field = field  # as the experiment file names it, such as `resources.hosts`
