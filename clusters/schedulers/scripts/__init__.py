"""The directives of a user's batch script. Each dialect is one module and one entry here."""

from clusters.schedulers.scripts.base import Array, Dialect, Header
from clusters.schedulers.scripts.cobalt import CobaltDialect
from clusters.schedulers.scripts.gridengine import GridEngineDialect
from clusters.schedulers.scripts.pbs import PbsDialect
from clusters.schedulers.scripts.slurm import SlurmDialect

__all__ = ["DIALECTS", "Array", "Dialect", "Header", "dialects_in"]

DIALECTS: tuple[Dialect, ...] = (SlurmDialect(), PbsDialect(), CobaltDialect(), GridEngineDialect())


def dialects_in(text: str) -> list[Dialect]:
    """Those for which the text has directives. A script may be written for several schedulers."""
    return [dialect for dialect in DIALECTS if dialect.is_in(text)]
