"""A pretend machine: its own name, network, processes, /run and /tmp, on this one's disk."""

import os
import pwd
import subprocess
from contextlib import suppress
from pathlib import Path

from clusters.shell import quote
from tests.services import program

ENVIRONMENT = {"PATH": "/usr/sbin:/usr/bin:/sbin:/bin", "LANG": "C.UTF-8", "HOME": "/root"}
_NAMESPACES = ["--mount", "--uts", "--ipc", "--net"]


class Node:
    """Its first process waits on a pipe from ours. When that ends, however we end, the kernel
    kills every other process of the node and drops its mounts and network."""

    def __init__(self, name):
        self.name = name
        self._nsenter = program("nsenter", "util-linux")
        unshare = [program("unshare", "util-linux"), *_NAMESPACES, "--pid", "--fork"]
        self._holder = subprocess.Popen(
            [*unshare, "--mount-proc", "bash", "-c", "echo ready; read -r"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            env=ENVIRONMENT,
            cwd="/",
            start_new_session=True,
        )
        self.pid = self._holder.pid
        said = self._holder.stdout.readline().decode()
        if said != "ready\n":
            self.close()
            raise PermissionError(said.strip())

    def enter(self, command):
        """The command line that runs `command` on this node."""
        pids = f"--pid=/proc/{self.pid}/ns/pid_for_children"
        return [self._nsenter, f"--target={self.pid}", *_NAMESPACES, pids, *map(str, command)]

    def run(self, command, *, check=True):
        result = subprocess.run(
            self.enter(command),
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
            env=ENVIRONMENT,
        )
        assert not (check and result.returncode), (
            f"On {self.name}, {command[-1]}\nexited {result.returncode}:\n"
            f"{result.stdout}{result.stderr}"
        )
        return result

    def admin(self, script, *, check=True):
        return self.run(["bash", "-ec" if check else "-c", script], check=check)

    def cover(self, path, private):
        """Show `private` at `path`, so that programs find the test's files in the usual place."""
        self.admin(f"mount --bind {quote(str(private))} {quote(str(path))}")

    def processes_of(self, user):
        """Their ids as we see them, outside the node."""
        node = os.readlink(f"/proc/{self.pid}/ns/pid_for_children")
        uid, found = pwd.getpwnam(user).pw_uid, []
        for process in Path("/proc").glob("[0-9]*"):
            with suppress(OSError):
                if process.stat().st_uid == uid and os.readlink(process / "ns/pid") == node:
                    found.append(int(process.name))
        return found

    def stop_daemon(self, pid_file):
        self.admin(f"""
            pid=$(cat {quote(str(pid_file))})
            kill "$pid"
            while kill -0 "$pid" 2>/dev/null; do sleep 0.05; done
        """)

    def close(self):
        self._holder.communicate(b"\n")
