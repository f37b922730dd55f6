"""What an admin, or a user without the portal, does on each of the real schedulers."""

import re

from tests.services.gridengine import GridEngine
from tests.services.slurm import Slurm

CPUS = 8  # of each node
JOB_IDS = 64  # on Slurm: so few, and so soon forgotten, that they come round again


class SlurmAdmin(Slurm):
    trapped = ("sbatch", "squeue")
    submit = "/usr/bin/sbatch --parsable"
    delete = ("scancel $id", "scancel --signal=KILL --full $id")
    requeue = "scontrol update job=$id Requeue=1 && scontrol requeue $id"
    task = "${SLURM_ARRAY_TASK_ID}"
    forgets_jobs = True  # as it has no accounting
    impossible_faults = ()

    def __init__(self, cluster, haste):
        super().__init__(
            cluster,
            cpus=CPUS,
            MaxJobId=JOB_IDS + 1,
            MaxJobCount=JOB_IDS,
            MinJobAge=max(20 // haste, 4),
            JobRequeue=0,
            AuthInfo="cred_expire=10",  # a requeued job waits for as long
        )

    def directives(self, name, tasks, throttle, log=None):
        """`log` has {task} for the task's number."""
        lines = [f"--job-name={name}", "--time=20"]
        lines += [f"--array=1-{tasks}%{throttle}"] * (tasks > 1)
        lines += [f"--output={log.format(task='%a' if tasks > 1 else 1)}"] if log else []
        return "".join(f"#SBATCH {line}\n" for line in lines)

    def jobs(self, *, running=False, node=None):
        """As (name, id). Those that are being ended still run."""
        return self.squeue(*["--states=R,CG"] * running, *[f"--nodelist={node}"] * bool(node))

    def squeue(self, *flags):
        listed = self.cluster.admin(f"squeue -h -o '%j %A' {' '.join(flags)}", check=False)
        return [tuple(line.split()) for line in listed.stdout.splitlines()]

    def submitted_id(self, name):
        listed = self.cluster.admin(f"squeue -h -o %F --name={name}", check=False)
        return listed.stdout.partition("\n")[0]

    def drain(self, node):
        self._set(node, "DRAIN")

    def take_down(self, node):
        self._set(node, "DOWN")

    def bring_back(self, node, names):
        """Returns whether any of these jobs has gone with the node."""
        seen = dict(self.squeue("--states=NF,CG")).keys() & names
        self._set(node, "RESUME")
        return seen

    def repair(self):
        """Slurm drains a node that failed while a step was starting on it."""
        listed = self.cluster.admin("sinfo -h -N -o '%N %E'", check=False).stdout
        for node, _, reason in (line.partition(" ") for line in listed.splitlines()):
            if reason not in ("none", "campaign"):
                self.cluster.admin(f"scontrol update NodeName={node} State=RESUME", check=False)
                yield f"Resumed {node}: {reason}"

    def logs(self):
        return {log.name: log for log in (self.cluster.directory / "slurm").glob("*.log")}

    def _set(self, node, state):
        self.cluster.admin(f"scontrol update NodeName={node} Reason=campaign State={state}")


class GridEngineAdmin(GridEngine):
    trapped = ("qsub",)
    submit = "/usr/bin/qsub -terse"
    delete = ("qdel $id",)
    requeue = "qmod -f -rj $id"
    task = "${SGE_TASK_ID}"
    forgets_jobs = False
    impossible_faults = ("recycle-job-id",)  # its ids come round after ten million jobs

    def __init__(self, cluster, haste):
        super().__init__(cluster)
        cluster.admin(f"qconf -mattr queue slots {CPUS} all.q")

    def directives(self, name, tasks, throttle, log=None):
        lines = [f"-N {name}", "-S /bin/bash", "-cwd", "-l h_rt=0:20:00"]
        lines += [f"-t 1-{tasks}", f"-tc {throttle}"] * (tasks > 1)
        lines += ["-j y", f"-o {log.format(task='$TASK_ID' if tasks > 1 else 1)}"] if log else []
        return "".join(f"#$ {line}\n" for line in lines)

    def jobs(self, *, running=False, node=None):
        flags = "-s r" * (running or bool(node)) + f" -q all.q@{node}" * bool(node)
        listed = self.cluster.admin(f"qstat -xml -g t -u '*' {flags}", check=False).stdout
        found = re.findall(r"<JB_job_number>(\d+)<.*?<JB_name>([^<]+)<", listed, re.DOTALL)
        return [(name, job_id) for job_id, name in found]

    def submitted_id(self, name):
        return dict(self.jobs()).get(name)

    def drain(self, node):
        self.cluster.admin(f"qmod -d all.q@{node}")

    def take_down(self, node):
        """Its daemon and its jobs' shepherds die, and so record nothing."""
        self.cluster.admin(
            """for process in /proc/[0-9]*; do
                 [[ $(<"$process/comm") != sge_* ]] || kill -KILL "${process#/proc/}"
               done""",
            node=node,
            check=False,
        )

    def bring_back(self, node, names):
        self.cluster.admin("sge_execd", node=node)
        self.cluster.admin(f"qmod -e all.q@{node}")
        return names

    def repair(self):
        """A job that cannot open its log on a full disk is put in an error state, or its queue."""
        listed = self.cluster.admin("qstat -f -xml -u '*'", check=False).stdout
        if re.search(r"<state>\w*E", listed):
            self.cluster.admin("qmod -cq '*'; qmod -cj '*'", check=False)
            yield "Cleared an error state."

    def logs(self):
        spool = self.cluster.directory / "gridengine-spool"
        return {f"{log.parent.name}.messages": log for log in spool.glob("**/messages")}


SCHEDULERS = {admin.scheduler: admin for admin in (SlurmAdmin, GridEngineAdmin)}
