"""A real Slurm on the test cluster. It ends with the cluster's nodes."""

import os

import pytest

from tests.services import program, slurm_accounting, wait_for
from tests.services.cluster import CPUS

# For a profile. With no configuration, Slurm's commands would ask DNS for a controller.
NO_SLURM = "export SLURM_CONF=/dev/null\n"

_CONFIG = """\
ClusterName=test
SlurmctldHost=login
SlurmUser=root
SlurmdUser=root
MailProg=/bin/true
StateSaveLocation={directory}/state
SlurmdSpoolDir={directory}/%n
SlurmctldPidFile=/run/slurmctld.pid
SlurmdPidFile=/run/slurmd.pid
SlurmctldLogFile={directory}/slurmctld.log
SlurmdLogFile={directory}/%n.log
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
ReturnToService=2
KillWait=5
MinJobAge=600
MessageTimeout=5
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SlurmdParameters=config_overrides
SchedulerParameters=batch_sched_delay=0,sched_min_interval=0,sched_interval=1,bf_interval=1
GresTypes=gpu
NodeName=n[1-2] CPUs={cpus} RealMemory=8000 Gres=gpu:{gpus}
PartitionName=batch Nodes=ALL Default=YES MaxTime=60 State=UP
PartitionName=debug Nodes=ALL MaxTime=5 MaxNodes=1 State=UP
"""


class Slurm:
    """Partition `batch` allows an hour; `debug` five minutes on one node. Each node has a GPU,
    or two. Accounting takes seconds to start, so it is off unless asked for."""

    scheduler = "slurm"
    queue = "batch"
    options = {}

    def __init__(self, cluster, cpus=CPUS, *, gpus=1, accounting=False, **settings):
        for name in ("slurmctld", "slurmd"):
            program(name, name)
        program("sbatch", "slurm-client")
        program("munged", "munge")
        if accounting:
            slurm_accounting.check_machine()
            settings |= slurm_accounting.SETTINGS
        self.cluster = cluster
        self._directory = directory = cluster.cover("/etc/slurm", "slurm")
        self._size, self._settings = {"cpus": cpus, "gpus": gpus}, settings
        self._configure(directory, settings)
        key = directory / "munge.key"
        key.touch(0o600)
        key.write_bytes(os.urandom(128))
        for machine in cluster.machines.values():
            machine.admin(f"""
                mkdir -m 755 /run/munge
                munged --force --key-file={key} --log-file=/run/munge/log --seed-file=/run/seed
            """)
        if accounting:
            slurm_accounting.start(cluster, directory)
        cluster.admin("slurmctld -c")
        for node in cluster.nodes:
            cluster.admin("slurmd", node=node)
        wait_for(lambda: self._node_states() == {"idle"}, "Slurm's nodes to be idle")

    def add_cluster(self, name):
        """A second Slurm on the same nodes, which `--clusters=NAME` reaches. Needs accounting."""
        directory = self._directory / name
        directory.mkdir()
        own = {"ClusterName": name, "SlurmctldPort": 7817, "SlurmdPort": 7818}
        own |= {f"{it}PidFile": f"/run/{name}-{it}.pid" for it in ("Slurmctld", "Slurmd")}
        self._configure(directory, self._settings | own)
        export = f"export SLURM_CONF={directory}/slurm.conf"
        self.cluster.admin(f"{export}; slurmctld -c")
        for node in self.cluster.nodes:
            self.cluster.admin(f"{export}; slurmd", node=node)
        wait_for(lambda: self._node_states(f"-M {name}") == {"idle"}, f"cluster {name}", pause=0.3)

    def cancel_all(self):
        self.cluster.admin(f"scancel --user={self.cluster.user}", check=False)

    def stop(self):
        """Stop the controller. Jobs go on."""
        self.cluster.machines["login"].stop_daemon("/run/slurmctld.pid")

    def start(self):
        self.cluster.admin("slurmctld")
        wait_for(
            lambda: (states := self._node_states()) and states <= {"idle", "mix", "alloc", "comp"},
            "Slurm's controller to reach its nodes",
        )

    def _configure(self, directory, settings):
        usual = _CONFIG.format(directory=directory, **self._size).splitlines(keepends=True)
        lines = [line for line in usual if line.partition("=")[0] not in settings]
        lines += [f"{name}={value}\n" for name, value in settings.items()]
        (directory / "slurm.conf").write_text("".join(lines))
        devices = ("null", "zero")[: self._size["gpus"]]
        (directory / "gres.conf").write_text("".join(f"Name=gpu File=/dev/{d}\n" for d in devices))

    def _node_states(self, flags=""):
        return set(self.cluster.admin(f"sinfo {flags} -h -N -o %t", check=False).stdout.split())


@pytest.fixture(scope="session")
def slurm(test_cluster):
    return Slurm(test_cluster)
