"""Each fault takes the testbed and a random generator, and returns whether it was seen to happen.

Faults on the same part wait for each other. All others overlap as they come.
"""

from functools import partial

from tests.campaign.faults import connection, files, portal, scheduler

_CUTS = ("before-submit", "as-submit-begins", "as-submit-ends", "after-submit")

# name: (function, part)
FAULTS = {
    "kill-worker": (portal.kill_worker, "workers"),
    "kill-worker-process": (portal.kill_worker_process, "workers"),
    "kill-beat": (partial(portal.kill, "beat"), "beat"),
    "kill-web": (partial(portal.kill, "web"), "web"),
    "freeze-worker": (portal.freeze_worker, "workers"),
    "restart-redis": (portal.restart_redis, "redis"),
    "restart-postgresql": (portal.restart_postgresql, "database"),
    "lose-messages": (partial(portal.deliver, 0), "redis"),
    "double-messages": (partial(portal.deliver, 2), "redis"),
    "fill-portal-disk": (portal.fill_disk, "database"),
    **{f"cut-{when}": (partial(connection.trap, f"cut-{when}"), "submit") for when in _CUTS},
    "submit-times-out": (partial(connection.trap, "submit-times-out"), "submit"),
    "cut-in-mid-read": (partial(connection.trap, "cut-in-mid-read"), "read"),
    "submit-arrives-late": (connection.late_submission, "arrives-late"),
    "restart-sshd": (connection.restart_sshd, "sshd"),
    "banner": (connection.banner, "home"),
    "restart-scheduler": (scheduler.restart, "scheduler"),
    "delete-job": (scheduler.delete_job, "scheduler"),
    "requeue-job": (scheduler.requeue_job, "scheduler"),
    "fail-node": (scheduler.fail_node, "scheduler"),
    "recycle-job-id": (scheduler.recycle_id, "scheduler"),
    "file-is-late": (partial(files.show_stale, 1), "files"),
    "file-shrinks": (partial(files.show_stale, 0.5), "files"),
    "files-vanish": (files.hide_directory, "files"),
    "fill-cluster-disk": (partial(files.fill_disk, of_files=False), "disk"),
    "use-up-inodes": (partial(files.fill_disk, of_files=True), "disk"),
}
