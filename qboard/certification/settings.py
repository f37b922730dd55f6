"""Where the checks run: the smallest jobs that the cluster's description allows."""

from dataclasses import dataclass
from typing import Self

from qboard.errors import Invalid
from qboard.json_type import Json

SHORT, USUAL = 60, 300  # seconds of walltime. Slurm counts it in whole minutes


@dataclass(frozen=True)
class Settings:
    cluster: str
    scheduler: str
    queue: str
    allocation: str
    environment: str
    nodes: int  # for launchers and packing
    short: int  # the walltime of a check that waits for it to pass
    usual: int

    @classmethod
    def choose(
        cls, cluster: Json, queue: str, allocation: str, environment: str, nodes: int | None
    ) -> Self:
        if nodes is not None and nodes < 1:
            raise Invalid("The checks need at least one node.")
        queues = cluster["queues"]
        chosen: Json = next((it for it in queues if it["name"] == queue), {})
        if not queue:
            chosen = _best_queue(queues, nodes or 2)
        most = 1 if cluster["scheduler"] == "direct" else chosen.get("max_nodes") or 2
        least, longest = (chosen.get(f"{end}_walltime") for end in ("min", "max"))
        short = max(SHORT, _seconds(least))
        usual = max(short, min(USUAL, _seconds(longest) or USUAL))
        place = (cluster["name"], cluster["scheduler"], chosen.get("name", queue))
        return cls(*place, allocation, environment, nodes or min(most, 2), short, usual)

    def document(self, name: str, command: str, keys: Json) -> Json:
        """An experiment file. `keys` add to it."""
        asked = {"queue": self.queue, "allocation": self.allocation, "walltime": f"{self.usual}s"}
        resources = {key: value for key, value in asked.items() if value}
        return {
            "name": f"certify {name}",
            "cluster": self.cluster,
            "environment": self.environment or None,
            "command": command,
            "notify": False,
            **keys,
            "resources": resources | keys.get("resources", {}),
        }


def _best_queue(queues: list[Json], nodes: int) -> Json:
    """The default one, unless only another takes both one node and `nodes`."""

    def fits(queue: Json) -> bool:
        return bool((queue["min_nodes"] or 1) == 1 and (queue["max_nodes"] or nodes) >= nodes)

    default = next((it for it in queues if it["is_default"]), {})
    return default if not default or fits(default) else next(filter(fits, queues), default)


def _seconds(walltime: str | None) -> int:
    hours, minutes, seconds = map(int, (walltime or "0:0:0").split(":"))
    return 3600 * hours + 60 * minutes + seconds
