"""qboard's Python client. The names here are public, and the modules below are not."""

from importlib import import_module
from typing import TYPE_CHECKING

from qboard import isolation
from qboard.errors import Invalid, PortalError, Refused, Unavailable

__all__ = ["Client", "Invalid", "Line", "Logdir", "PortalError", "Refused", "Series", "Unavailable"]

isolation.install_for_client()

if TYPE_CHECKING:
    from qboard.arrays import Series
    from qboard.client import Client
    from qboard.logs import Line
    from qboard.mirror import Logdir
else:
    # Loaded on first use, as every start of the `qboard` command passes through here.
    _MODULES = {"Client": "client", "Line": "logs", "Logdir": "mirror", "Series": "arrays"}

    def __getattr__(name):
        if name not in _MODULES:
            raise AttributeError(f"module 'qboard' has no attribute {name!r}")
        return getattr(import_module(f"qboard.{_MODULES[name]}"), name)

    def __dir__():
        return __all__
