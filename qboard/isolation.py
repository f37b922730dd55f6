"""Keeps qboard's top-level packages apart from a user's packages of the same names.

Many research repositories have a package named `experiments`, and Python has room for only one
module of each name. There are two cases:

- The `qboard` command owns its process, so it imports our packages by path under their own names.
- The client runs in the user's process, where those names are the user's. It imports our packages
  as `qboard.isolation.experiments` and so on, and leaves `sys.path` and the user's modules alone.
"""

import builtins
import sys
from collections.abc import Mapping, Sequence
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from importlib.util import module_from_spec
from pathlib import Path
from types import ModuleType

PACKAGES = ("clusters", "experiments", "portal")
# The client's modules that import from those packages. Their import statements are redirected.
CLIENT_MODULES = (
    "qboard.documents",
    "qboard.local_folders",
    "qboard.logdir",
    "qboard.logins",
    "qboard.own_ssh",
)

_ROOT = Path(__file__).parent.parent
_PREFIX = f"{__name__}."
__path__: list[str] = []  # lets the private copies be submodules of this module


def import_for_command() -> None:
    """Give the packages' names to our packages, whatever is on PYTHONPATH."""
    for name in PACKAGES:
        if name not in sys.modules:
            sys.modules[name] = module_from_spec(_package_spec(name))


def install_for_client() -> None:
    sys.meta_path.insert(0, _Finder())


def _package_spec(name: str) -> ModuleSpec:
    """A package with only our directory in it. Its `__init__.py`, which adds others, is not run."""
    spec = ModuleSpec(name, None, is_package=True)
    spec.submodule_search_locations = [str(_ROOT / name.removeprefix(_PREFIX))]
    return spec


class _Finder:
    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if not (name.startswith(_PREFIX) or name in CLIENT_MODULES):
            return None
        if name.removeprefix(_PREFIX) in PACKAGES:
            return _package_spec(name)
        spec = PathFinder.find_spec(name, path)
        if spec and spec.origin:
            spec.loader = _Loader(name, spec.origin)
        return spec


class _Loader(SourceFileLoader):
    def exec_module(self, module: ModuleType) -> None:
        vars(module)["__builtins__"] = vars(builtins) | {"__import__": _import_private}
        super().exec_module(module)


def _import_private(
    name: str,
    globals: Mapping[str, object] | None = None,
    locals: Mapping[str, object] | None = None,
    fromlist: Sequence[str] = (),
    level: int = 0,
) -> ModuleType:
    """Redirects `from experiments.x import y`, the only form in which we import our packages."""
    if name.partition(".")[0] in PACKAGES:
        name = _PREFIX + name
    return builtins.__import__(name, globals, locals, fromlist, level)
