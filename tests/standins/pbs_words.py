"""What OpenPBS 23 and Torque 6 say, where they differ. A complaint is an exit code and a text."""

PBSPRO = {
    "server": "pbs01",
    "version": "pbs_version = 23.06.06",
    "width": 78,
    "ended": "F",
    "statuses": {"cancel": 271, "walltime": -29, "requeue": -11},
    "limit_setting": ("max_queued", "[u:PBS_GENERIC={}]"),
    "down": (162, "Connection refused\n{command}: cannot connect to server pbs01 (errno=15010)"),
    "queue": (170, "qsub: Unknown queue"),
    "walltime": (188, "qsub: Job violates queue and/or server resource limits"),
    "limit": (38, "qsub: would exceed queue generic's per-user limit"),
    "unknown": (153, "qstat: Unknown Job Id {id}"),
    "finished": (
        35,
        "qstat: {id} Job has finished, use -x or -H to obtain historical job information",
    ),
    "no_history": (0, "{command}: PBS is not configured to maintain job history {id}"),
    "qdel_unknown": (153, "qdel: Unknown Job Id {id}"),
    "qdel_ended": (35, "qdel: Job has finished {id}"),
}

_HEAD = "tqhead.cluster.example.org"
TORQUE = {
    "server": _HEAD,
    "version": "Version: 6.1.3",
    "width": 77,
    "ended": "C",
    "statuses": {"cancel": 271, "walltime": -11, "requeue": 0},
    "limit_setting": ("max_user_queuable", "{}"),
    "down": (
        111,
        f"\nUnable to communicate with {_HEAD}(10.77.0.1)\n"
        f"Cannot connect to specified server host '{_HEAD}'.\n"
        f"{{command}}: cannot connect to server {_HEAD} (errno=111) Connection refused",
    ),
    "queue": (172, "qsub: submit error (Unknown queue MSG=requested queue not found)"),
    "walltime": (
        190,
        "qsub: submit error (Job exceeds queue resource limits "
        "MSG=cannot satisfy queue max walltime requirement)",
    ),
    "limit": (
        228,
        "qsub: submit error (Maximum number of jobs already in queue for user MSG=total number of "
        f"current user's jobs exceeds the queue limit: user {{user}}@{_HEAD}, queue {{queue}})",
    ),
    "unknown": (153, "qstat: Unknown Job Id Error {id}"),
    "qdel_unknown": (153, "qdel: nonexistent job id: {id}"),
    "qdel_ended": (
        170,
        "qdel: Request invalid for state of job MSG=invalid state for job - COMPLETE {id}",
    ),
}
