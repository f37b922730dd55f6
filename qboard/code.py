"""An experiment's frozen code."""

from pathlib import Path

from qboard import outputs
from qboard.connection import Connection


def download_code(api: Connection, experiment: int, target: Path) -> Path:
    """`target` is the archive's path, or a directory for it."""
    route = f"experiments/{experiment}/code/"
    if api.get(route)["fetchable"]:
        outputs.wait_for_request(api, api.post(route))
    if target.is_dir():
        target /= f"experiment-{experiment}-code.tar.gz"
    outputs.save(api.pieces(f"{route}archive/"), target)
    return target
