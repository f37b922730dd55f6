"""Install the current scripts in experiments of an earlier layout, for their new jobs."""

from collections.abc import Iterable

from clusters.shell import join
from experiments import remote
from experiments.jobscript import layout
from experiments.models import Job


def commands(jobs: Iterable[Job]) -> list[str]:
    """Calls of `remote/control.sh`, to run before these jobs are submitted."""
    old = {
        job.experiment.directory
        for job in jobs
        if job.experiment.layout_version < layout.LAYOUT_VERSION
    }
    if not old:
        return []
    # A job uses the new scripts as soon as job.sh exists, so install that one last.
    names = sorted(remote.INSTALLED, key=lambda name: name == "job.sh")
    scripts = join(word for name in names for word in (name, remote.source(name)))
    targets = join(f"{directory}/{layout.UPGRADED_BIN}" for directory in sorted(old))
    return [f'for bin in {targets}; do install_scripts "$bin" {scripts}; done']
