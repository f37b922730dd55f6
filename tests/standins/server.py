"""What the stand-in schedulers share: a table of jobs in a file, and a process for each job.

A job's state is queued, held, running or ended. Its `ending` is exit, cancel or walltime.
"""

import fcntl
import json
import os
import signal
import sys
import time
from contextlib import contextmanager, suppress

HOME = os.path.dirname(os.path.dirname(os.path.abspath(sys.argv[0])))
USER = os.environ.get("USER") or "alice"
MAX_WALLTIME = {"default": 48 * 3600, "short": 3600, "stopped": 48 * 3600}
NODES = 8
KILL_DELAY = 5


@contextmanager
def table(home=HOME):
    """The server's state, locked, and saved afterwards if it changed."""
    with open(f"{home}/state.json", "r+") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        before = file.read()
        state = json.loads(before)
        yield state
        if (after := json.dumps(state)) != before:
            file.seek(0)
            file.write(after)
            file.truncate()


def fail(code, message):
    print(message, file=sys.stderr)
    sys.exit(code)


def clock(seconds):
    return f"{seconds // 3600:02}:{seconds // 60 % 60:02}:{seconds % 60:02}"


def refusal(state, job):
    """Why the server does not take this job, if it does not."""
    if state["down"]:
        return "down"
    if job["queue"] not in MAX_WALLTIME:
        return "queue"
    if job["walltime"] > MAX_WALLTIME[job["queue"]]:
        return "walltime"
    live = sum(other["state"] != "ended" for other in state["jobs"].values())
    return "limit" if state["limit"] is not None and live >= state["limit"] else None


def enqueue(state, job):
    number = str(len(state["jobs"]) + 101)
    job["walltime"] = job["walltime"] or MAX_WALLTIME[job["queue"]]
    state["jobs"][number] = job | {"runs": 0, "order": None, "ending": None, "watched": True}
    return number


def is_blocked(state, job):
    return state["paused"] or job["queue"] == "stopped"


def awaits_others(state, job):
    """`after` names jobs that must have ended, and `after_ok` those that must succeed."""
    jobs = state["jobs"]
    return any(jobs[number]["state"] != "ended" for number in job.get("after", ())) or any(
        jobs[number].get("code") != 0 for number in job.get("after_ok", ())
    )


def cancel(job):
    if job["state"] != "ended":
        job["order"] = "cancel"


def watch(number, launch, ended):
    """Leave a process behind that takes the job from the queue to its end."""
    sys.stdout.flush()
    if os.fork():
        return
    os.setsid()
    for stream in range(3):
        os.dup2(os.open(os.devnull, os.O_RDWR), stream)
    try:
        while job := _await_turn(number):
            ending, code = _supervise(number, job, _spawn(*launch(number, job)))
            with table() as state:
                job = state["jobs"][number]
                if ending == "requeue":
                    job.update(state="queued", requeued=True)
                    job["order"] = None if job["order"] == "requeue" else job["order"]
                else:
                    job.update(state="ended", ending=ending, code=code)
        with table() as state:
            job = state["jobs"][number]
        ended(number, job)
    finally:
        with suppress(OSError), table() as state:
            state["jobs"][number]["watched"] = False
        os._exit(0)


def _await_turn(number):
    while True:
        with table() as state:
            job = state["jobs"][number]
            if job["state"] != "ended" and job["order"] == "cancel":
                job.update(state="ended", ending="cancel", code=None)
            if job["state"] == "ended":
                return None
            is_free = not (state["down"] or is_blocked(state, job) or awaits_others(state, job))
            if job["state"] == "queued" and is_free:
                job.update(state="running", runs=job["runs"] + 1)
                return job
        time.sleep(0.2)


def _spawn(script, directory, output, variables):
    if pid := os.fork():
        return pid
    try:
        os.setsid()
        log = os.open(output, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600)
        os.dup2(log, 1)
        os.dup2(log, 2)
        os.chdir(directory)
        for ignored in (signal.SIGPIPE, signal.SIGXFSZ):  # by Python, and a child inherits that
            signal.signal(ignored, signal.SIG_DFL)
        kept = {name: os.environ[name] for name in ("HOME", "PATH", "USER") if name in os.environ}
        os.execve(script, [script], kept | variables)
    finally:
        os._exit(127)


def _supervise(number, job, pid):
    ending, deadline = None, time.monotonic() + job["walltime"]
    try:
        while not (done := os.waitpid(pid, os.WNOHANG))[0]:
            with table() as state:
                order = state["jobs"][number]["order"]
            overdue = time.monotonic() > deadline
            if ending and overdue:
                _signal_session(pid, signal.SIGKILL)
            elif not ending and (order or overdue):
                ending, deadline = order or "walltime", time.monotonic() + KILL_DELAY
                _signal_session(pid, signal.SIGTERM)
            time.sleep(0.1)
    finally:
        _signal_session(pid, signal.SIGKILL)
    code = os.waitstatus_to_exitcode(done[1])
    return ending or "exit", code if code >= 0 else 128 - code


def _signal_session(session, number):
    for pid in (int(name) for name in os.listdir("/proc") if name.isdigit()):
        with suppress(OSError):
            if os.getsid(pid) == session:
                os.kill(pid, number)


def write_node_file(number, hosts):
    path = f"{HOME}/{number}.nodes"
    with open(path, "w") as file:
        file.writelines(f"{host}\n" for host in hosts)
    return path
