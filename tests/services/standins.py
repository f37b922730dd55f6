"""Stand-ins for PBS Pro, Torque and Cobalt, which no package provides. Jobs run on this machine.

Their queues are `default`, `short` (up to an hour) and `stopped`, where jobs wait with a reason.
The hosts that they report are only names.
"""

import json
import os
import sys
from pathlib import Path

from tests.services import wait_for
from tests.standins import server

COMMANDS = {
    "pbspro": ("pbs", "qsub qstat qdel qselect"),
    "torque": ("pbs", "qsub qstat qdel"),
    "cobalt": ("cobalt", "qsub qstat qdel"),
}
NAMES = tuple(COMMANDS)
PROGRAM = """#!{python} -IS
import sys
sys.path.insert(0, {source!r})
with open({calls!r}, "a") as calls:
    print({command!r}, *sys.argv[1:], file=calls)
import {module}
sys.exit({module}.{command}(sys.argv[1:]))
"""


class StandIn:
    queue = "default"
    waiting_queue = "stopped"

    def __init__(self, name, directory):
        self.name = name
        self.options = {}
        self._home = Path(directory).absolute() / f"{name}-server"
        self._calls = self._home / "calls"
        programs = self._home / "bin"
        programs.mkdir(parents=True)
        self._calls.touch()
        state = {"jobs": {}, "down": False, "paused": False, "history": True, "limit": None}
        (self._home / "state.json").write_text(json.dumps(state))
        module, commands = COMMANDS[name]
        for command in commands.split():
            text = PROGRAM.format(
                python=sys.executable,
                source=str(Path(server.__file__).parent),
                calls=str(self._calls),
                module=module,
                command=command,
            )
            (programs / command).write_text(text)
            (programs / command).chmod(0o755)
        self.env = {"PATH": f"{programs}:{os.environ['PATH']}"}

    def stop(self):
        """Take the server down. Running jobs go on."""
        self._set(down=True)

    def start(self):
        self._set(down=False)

    def limit(self, jobs):
        """Refuse a job while this many are queued or running. None lifts the limit."""
        self._set(limit=jobs)

    def pause(self):
        """Keep jobs in the queue, with a reason, until `resume`."""
        self._set(paused=True)

    def resume(self):
        self._set(paused=False)

    def keep_history(self, keep):
        """Whether PBS Pro and Torque remember ended jobs. At first they do."""
        self._set(history=keep)

    def requeue(self, job_id):
        """Kill a running job and start it again under the same id."""
        with server.table(self._home) as state:
            job = state["jobs"][job_id.partition(".")[0]]
            assert job["state"] == "running", f"Job {job_id} is {job['state']}."
            job["order"] = "requeue"

    def calls(self):
        """The command lines run so far."""
        return self._calls.read_text().splitlines()

    def close(self):
        with server.table(self._home) as state:
            for job in state["jobs"].values():
                server.cancel(job)
        wait_for(self._is_idle, f"the jobs of the {self.name} stand-in to end")

    def _is_idle(self):
        with server.table(self._home) as state:
            return not any(job["watched"] for job in state["jobs"].values())

    def _set(self, **settings):
        with server.table(self._home) as state:
            state.update(settings)


def start(name, directory):
    return StandIn(name, directory)
