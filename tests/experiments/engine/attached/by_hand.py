"""Sending jobs as a user would, and attaching them."""

import re
import secrets

from clusters.worker import requests
from experiments.engine import tasks  # noqa: F401 (the worker's request handlers)
from experiments.metrics import store
from experiments.models import Experiment
from experiments.services import attachment

_SEND = {"slurm": "sbatch --parsable", "gridengine": "qsub -terse -cwd -S /bin/bash"}
_LIVE = {"slurm": "squeue -h -r -o %F", "gridengine": "qstat | awk 'NR > 2 {print $1}'"}
ARRAY = {"slurm": "--array=", "gridengine": "-t "}
HOLD = {"slurm": "--hold", "gridengine": "-h"}
RELEASE = {"slurm": "scontrol release", "gridengine": "qrls"}
TASK = "${SLURM_ARRAY_TASK_ID:-$SGE_TASK_ID}"


class Folder:
    """A directory of the user's on the test cluster, with a space in its name."""

    def __init__(self, site, owner):
        self.site, self.owner, self.scheduler = site, owner, site.scheduler
        self.path = site.cluster.workdir / f"my project {secrets.token_hex(3)}"
        site.cluster.run(f"mkdir '{self.path}'")

    def run(self, script):
        return self.site.cluster.run(f"cd '{self.path}'\n{script}").stdout

    def send(self, body, flags="", name="train.sh"):
        script = f"cat >{name} <<'END'\n#!/bin/bash\n{body}\nEND\n"
        return re.match(r"\d+", self.run(f"{script}{_SEND[self.scheduler]} {flags} {name}"))[0]

    def is_live(self, job):
        return job in self.run(_LIVE[self.scheduler]).split()

    def attach(self, job, **options):
        request = served(attachment.attach(self.owner, self.scheduler, job, **options))
        assert not request.error
        return Experiment.objects.get(pk=request.result["experiment"])

    def contents(self):
        """What would show any change to a file, or a new link to one."""
        stats = {path: path.lstat() for path in (self.path, *self.path.rglob("*"))}
        return {path: (it.st_size, it.st_ctime_ns) for path, it in stats.items()}


def served(request):
    requests.serve(request.pk)
    request.refresh_from_db()
    return request


def values(run):
    """Each curve's values, by source and tag."""
    return {
        (one.origin, one.tag): store.read(one)["value"].tolist() for one in store.visible([run.pk])
    }


def wait_for_file(name):
    return f"until [ -e {name} ]; do sleep 0.1; done"
