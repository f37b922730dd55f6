"""What a launcher provides: the command line that starts one process for each rank."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

from clusters.resources import Resources


@dataclass(frozen=True)
class Launch:
    resources: Resources
    scheduler: str
    site_args: tuple[str, ...] = ()  # from the cluster's environment
    user_args: tuple[str, ...] = ()  # the experiment's `launcher_args`


class Launcher(ABC):
    name: str
    rank_variables: tuple[str, ...]  # the first of these that is set holds the rank

    @abstractmethod
    def command(self, launch: Launch) -> str:
        """Bash text that runs "$@" once for each rank, and fails if a rank does.

        It is the body of a function in the job script, where `$QBOARD_HOSTFILE` names a file
        with each of the run's hosts once. Raises `ResourceError`.
        """
