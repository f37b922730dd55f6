"""A real Slurm on the test cluster, without accounting. It ends with the cluster's nodes."""

import os

import pytest

from tests.services import program, wait_for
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
NodeName=n[1-2] CPUs={cpus} RealMemory=8000 Gres=gpu:1
PartitionName=batch Nodes=ALL Default=YES MaxTime=60 State=UP
PartitionName=debug Nodes=ALL MaxTime=5 MaxNodes=1 State=UP
"""


class Slurm:
    """Partition `batch` allows an hour; `debug` five minutes on one node. Each node has a GPU."""

    scheduler = "slurm"
    queue = "batch"
    options = {}

    def __init__(self, cluster, cpus=CPUS, **settings):
        for name in ("slurmctld", "slurmd"):
            program(name, name)
        program("sbatch", "slurm-client")
        program("munged", "munge")
        self.cluster = cluster
        directory = cluster.cover("/etc/slurm", "slurm")
        usual = _CONFIG.format(directory=directory, cpus=cpus).splitlines(keepends=True)
        lines = [line for line in usual if line.partition("=")[0] not in settings]
        lines += [f"{name}={value}\n" for name, value in settings.items()]
        (directory / "slurm.conf").write_text("".join(lines))
        (directory / "gres.conf").write_text("Name=gpu File=/dev/null\n")
        key = directory / "munge.key"
        key.touch(0o600)
        key.write_bytes(os.urandom(128))
        for machine in cluster.machines.values():
            machine.admin(f"""
                mkdir -m 755 /run/munge
                munged --force --key-file={key} --log-file=/run/munge/log --seed-file=/run/seed
            """)
        cluster.admin("slurmctld -c")
        for node in cluster.nodes:
            cluster.admin("slurmd", node=node)
        wait_for(lambda: self._node_states() == {"idle"}, "Slurm's nodes to be idle")

    def stop(self):
        """Stop the controller. Jobs go on."""
        self.cluster.machines["login"].stop_daemon("/run/slurmctld.pid")

    def start(self):
        self.cluster.admin("slurmctld")
        wait_for(
            lambda: (states := self._node_states()) and states <= {"idle", "mix", "alloc", "comp"},
            "Slurm's controller to reach its nodes",
        )

    def _node_states(self):
        return set(self.cluster.admin("sinfo -h -N -o %t", check=False).stdout.split())


@pytest.fixture(scope="session")
def slurm(test_cluster):
    return Slurm(test_cluster)
