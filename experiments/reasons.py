"""Reason codes in plain words, for pages and the command line."""

_WORDS = {
    # Why a run waits
    "limit": "at a job limit",
    "paused": "paused",
    "freezing": "copying the code",
    "submitting": "being submitted",
    "pending": "pending in the queue",
    "held": "held by the scheduler",
    "requeued": "requeued",
    "cut_off": "its job ended first",
    "retry": "being retried",
    "continuation": "being continued",
    "parent": "waiting for the step before",
    "cluster_error": "cluster error",
    "unreachable": "cluster unreachable",
    "interrupted": "connection interrupted",
    "host_key": "host key not trusted",
    "login_refused": "SSH login refused",
    "needs_sign_in": "needs you to sign in",
    # Why it ended
    "code": "the code is missing or damaged",
    "workdir": "the work directory could not be written",
    "refused": "refused by the scheduler",
    "module": "a module did not load",
    "setup": "the set-up failed",
    "exit_code": "exited with an error",
    "signal": "killed by a signal",
    "job_failed": "its job failed",
    "output_lost": "output incomplete",
    "no_record": "ended without an exit code",
    "cancelled": "cancelled",
    "early_stop": "stopped early by the search",
    "nan": "stopped for a NaN loss",
    "idle_gpu": "stopped for an idle GPU",
    "budget": "out of node-hours",
    "halted": "not started, as other runs failed",
    "no_objective": "gave no objective",
    "parent_failed": "the step before failed",
    "parent_cancelled": "the step before was cancelled",
    "walltime": "ran out of walltime",
    "memory": "ran out of memory",
    "cpu_time": "ran out of CPU time",
    "preempted": "preempted",
    "node_failure": "a node failed",
    "launch_failure": "its job could not start",
}


def in_words(code: str) -> str:
    return _WORDS.get(code) or code.replace("_", " ")
