"""Starting a program on one chosen host of a job."""

from clusters.resources import Resources

# Each is followed by the host and the program. Cobalt has no means but SSH.
REMOTE_SHELLS = {
    "gridengine": "qrsh -inherit -nostdin -V",
    "pbspro": "pbs_tmrsh",
    "torque": "pbsdsh -h",
    "cobalt": "ssh -n -o BatchMode=yes",
}


def on_host(scheduler: str, resources: Resources, step_variables: str = "") -> str:
    """The body of a bash function that takes a host, then a program and its arguments.

    `step_variables` are assignments that limit a Slurm step to its share of the node.
    """
    if scheduler == "slurm":
        size = f"--nodes=1 --ntasks=1 --ntasks-per-node=1 --cpus-per-task={resources.cpus_per_node}"
        srun = f'srun {size} --nodelist="$1" --export=ALL --quiet "${{@:2}}"'
        return f"{step_variables} {srun}".lstrip()
    if scheduler == "cobalt":  # on a Cray, only aprun reaches the compute nodes
        return (
            'if [[ $1 =~ ^nid0*([0-9]+)$ ]]; then aprun -q -n 1 -cc none -L "${BASH_REMATCH[1]}" '
            f'"${{@:2}}"; else {REMOTE_SHELLS[scheduler]} "$@"; fi'
        )
    return f'{REMOTE_SHELLS[scheduler]} "$@"'
