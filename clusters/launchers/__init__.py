"""The launchers, by name. A new one is one module and one line in this table."""

from functools import cache
from pkgutil import resolve_name

from clusters.launchers.base import Launch, Launcher

__all__ = ["NAMES", "Launch", "Launcher", "get"]

_CLASSES = {
    "plain": "Plain",
    "mpirun": "Mpirun",
    "srun": "Srun",
    "horovodrun": "Horovodrun",
    "torchrun": "Torchrun",
    "aprun": "Aprun",
}
NAMES = tuple(_CLASSES)


@cache
def get(name: str) -> Launcher:
    if name not in _CLASSES:
        raise ValueError(f"There is no launcher {name!r}. Choose from {', '.join(NAMES)}.")
    launcher: type[Launcher] = resolve_name(f"{__name__}.{name}:{_CLASSES[name]}")
    return launcher()
