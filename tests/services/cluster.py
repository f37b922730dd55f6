"""A login node and two compute nodes, made of namespaces, with sshd and Environment Modules."""

import os
import pwd
import shutil
import signal
import socket
import subprocess
import tempfile
import threading
import time
from contextlib import ExitStack, suppress
from pathlib import Path

import pytest

from tests.services import free_port, missing, program
from tests.services.nodes import ENVIRONMENT, Node
from tests.services.sshd import make_key, ordinary_user, signal_sshds, sshd_config, sshd_program

ADDRESSES = {"login": "10.77.0.1", "n1": "10.77.0.11", "n2": "10.77.0.12"}
CPUS = 4  # on each compute node


class Cluster:
    """Paths below `directory` are the same on every node and outside. Each node has a /tmp of its
    own. `home` appears as the user's home, and `modulefiles` is on the module path."""

    nodes = ("n1", "n2")
    python = "/usr/bin/python3"

    def __init__(self, parent="/var/tmp"):
        self._parent = parent

    def __enter__(self):
        check_machine()
        self.user = ordinary_user()
        with ExitStack() as self._cleanup:
            self._make_directories()
            self.machines = {name: self._boot(name) for name in ADDRESSES}
            self._connect_nodes()
            self._serve_ssh()
            self._cleanup = self._cleanup.pop_all()
        return self

    def __exit__(self, *_):
        self._cleanup.close()

    def authorize(self, public_key_line):
        with (self.directory / "authorized_keys").open("a") as file:
            file.write(public_key_line.strip() + "\n")

    def run(self, script, *, node="login", check=True, profile=True):
        """Run bash text as the user in `workdir`, after their profile. Gives a CompletedProcess."""
        user = pwd.getpwnam(self.user)
        become = ["setpriv", f"--reuid={user.pw_uid}", f"--regid={user.pw_gid}", "--init-groups"]
        bash = ["bash", "-lc" if profile else "-c", script]
        shell = ["--reset-env", "env", f"--chdir={self.workdir}", *bash]
        return self.machines[node].run([*become, *shell], check=check)

    def admin(self, script, *, node="login", check=True):
        """Run bash text as root. Gives a CompletedProcess."""
        return self.machines[node].admin(script, check=check)

    def allow_ssh_between_nodes(self):
        """As some sites do, and as horovodrun needs. Without it, only a scheduler spans nodes."""
        keys = self.home / ".ssh"
        if keys.exists():
            return
        self.run("mkdir -m 700 ~/.ssh; ssh-keygen -q -t ed25519 -N '' -f ~/.ssh/id_ed25519")
        self.authorize((keys / "id_ed25519.pub").read_text())
        (keys / "known_hosts").write_text(f"* {self.host_keys[0]}\n")
        sshd = f"{sshd_program()} -f {self.directory}/sshd_config"
        for node in self.nodes:
            self.admin(f"{sshd} -o ListenAddress={ADDRESSES[node]}:22", node=node)

    def cover(self, path, name):
        """Make a private directory that every node sees at `path`."""
        private = self.directory / name
        private.mkdir()
        for machine in self.machines.values():
            machine.cover(path, private)
        return private

    def start_ssh(self):
        self._listener.listen()
        sshd = [sshd_program(), "-i", "-f", self.directory / "sshd_config"]
        command = self.machines["login"].enter([*sshd, "-E", self.directory / "sshd.log"])
        self._doorman = threading.Thread(
            target=_hand_over, args=(self._listener, command, self._servers), daemon=True
        )
        self._doorman.start()

    def connections(self):
        return [server for server in self._servers if server.poll() is None]

    def stop_ssh(self):
        """Refuse new connections, and cut the open ones."""
        if self._doorman.is_alive():
            self._listener.shutdown(socket.SHUT_RDWR)
            self._doorman.join()
        for server in self.connections():
            signal_sshds(server.pid, signal.SIGKILL)
            while server.poll() is None:  # nsenter stops when its child does, and holds the socket
                server.send_signal(signal.SIGCONT)
                time.sleep(0.01)

    def _make_directories(self):
        self.directory = Path(tempfile.mkdtemp(prefix="qboard-cluster-", dir=self._parent))
        self._cleanup.callback(shutil.rmtree, self.directory, ignore_errors=True)
        self.directory.chmod(0o755)
        self.workdir, self.home = self.directory / "work", self.directory / "home"
        for directory in (self.workdir, self.home):
            directory.mkdir()
            shutil.chown(directory, self.user)
        self.modulefiles = self.directory / "modulefiles"
        (self.modulefiles / "qboard-test").mkdir(parents=True)
        (self.modulefiles / "qboard-test/1.0").write_text(
            "#%Module\nsetenv QBOARD_TEST_MODULE loaded\n"
        )
        hosts = {"localhost": "127.0.0.1"} | ADDRESSES
        (self.directory / "hosts").write_text(
            "".join(f"{address} {name}\n" for name, address in hosts.items())
        )

    def _boot(self, name):
        try:
            node = Node(name)
        except PermissionError as error:
            missing(f"the right to make namespaces ({error})")
        self._cleanup.callback(node.close)
        node.cover("/etc/hosts", self.directory / "hosts")
        node.cover(pwd.getpwnam(self.user).pw_dir, self.home)
        node.cover("/usr/share/modules/modulefiles", self.modulefiles)
        node.admin(f"""
            hostname {name}
            mount -t tmpfs -o mode=755 none /run
            mkdir -m 755 /run/sshd
            mount -t tmpfs none /tmp
            mount -t tmpfs none /dev/shm
            ip link set lo up
        """)
        return node

    def _connect_nodes(self):
        login = self.machines["login"]
        login.admin(f"""
            ip link add switch type bridge
            ip address add {ADDRESSES["login"]}/24 dev switch
            ip link set switch up
        """)
        for name in self.nodes:
            ends = f"{name} netns {login.pid} type veth peer eth0 netns {self.machines[name].pid}"
            subprocess.run(["ip", "link", "add", *ends.split()], check=True, env=ENVIRONMENT)
            login.admin(f"ip link set {name} master switch up")
            self.admin(
                f"ip address add {ADDRESSES[name]}/24 dev eth0; ip link set eth0 up", node=name
            )

    def _serve_ssh(self):
        # Only a socket that was bound to its port by number keeps it while it does not listen.
        self.port, self._servers = free_port(), []
        self._listener = self._cleanup.enter_context(socket.create_server(("127.0.0.1", self.port)))
        self.host_keys = [make_key(self.directory / "host_key")]
        (self.directory / "authorized_keys").touch()
        config = self.directory / "sshd_config"
        config.write_text(
            sshd_config(
                port=self.port,
                host_key_files=[self.directory / "host_key"],
                authorized_keys=self.directory / "authorized_keys",
                user=self.user,
            )
        )
        self.start_ssh()
        self._cleanup.callback(self.stop_ssh)


def _hand_over(listener, sshd, servers):
    """Give each connection to an sshd on the login node, as inetd would."""
    with suppress(OSError):  # the listener was shut down
        while True:
            with listener.accept()[0] as connection:
                connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                server = subprocess.Popen(
                    sshd, stdin=connection, stdout=connection, env=ENVIRONMENT
                )
            servers.append(server)
            threading.Thread(target=server.wait, daemon=True).start()


def check_machine():
    if os.geteuid() != 0:
        missing("root, to give the test cluster's nodes their namespaces")
    program("ip", "iproute2")
    sshd_program()
    for path, package in (
        ("/usr/share/modules/modulefiles", "environment-modules"),
        ("/usr/lib/python3/dist-packages/numpy", "python3-numpy"),
    ):
        if not Path(path).exists():
            missing(f"the Debian package {package}")


@pytest.fixture(scope="session")
def test_cluster():
    with Cluster() as cluster:
        yield cluster
