"""A private OpenSSH server on the loopback address."""

import fcntl
import os
import pwd
import shutil
import signal
import subprocess
import tempfile
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

from tests.services import free_port, program, wait_for

TEST_USER = "qboardtest"


def ordinary_user():
    """The name of the user whom test servers serve: ourselves, unless we are root."""
    if os.geteuid() != 0:
        return pwd.getpwuid(os.geteuid()).pw_name
    with open(__file__) as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        try:
            pwd.getpwnam(TEST_USER)
        except KeyError:
            # Without -p the account is locked, and sshd refuses even its key.
            useradd = program("useradd", "passwd")
            subprocess.run([useradd, "-m", "-s", "/bin/bash", "-p", "*", TEST_USER], check=True)
    return TEST_USER


def keygen(*arguments):
    command = [program("ssh-keygen", "openssh-client"), *map(str, arguments)]
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


def make_key(path, kind="ed25519"):
    """Write a new key pair to `path` and `path`.pub, and return its "type base64" line."""
    path.unlink(missing_ok=True)
    keygen("-q", "-t", kind, "-N", "", "-C", "", "-f", path)
    return Path(f"{path}.pub").read_text().strip()


def sshd_program():
    path = program("sshd", "openssh-server")
    if os.geteuid() == 0:
        Path("/run/sshd").mkdir(mode=0o755, exist_ok=True)
    return path


def sshd_config(*, port, host_key_files, authorized_keys, user, environment=None, extra=()):
    """The text of an sshd_config. sshd keeps a setting's first value, so `extra` comes first."""
    variables = " ".join(f'"{name}={value}"' for name, value in (environment or {}).items())
    lines = [
        *extra,
        f"ListenAddress 127.0.0.1:{port}",
        *(f"HostKey {path}" for path in host_key_files),
        f"AuthorizedKeysFile {authorized_keys}",
        f"AllowUsers {user}",
        "PidFile none",
        "UsePAM no",
        "PasswordAuthentication no",
        "KbdInteractiveAuthentication no",
        "PermitUserRC no",
        "StrictModes no",  # the files lie below a world-writable directory
        "LogLevel VERBOSE",
        *([f"SetEnv {variables}"] if variables else []),
    ]
    return "\n".join(lines) + "\n"


class Sshd:
    """Sessions get `home` as $HOME, so start-up files and work stay out of any real home.

    `config` (lines) and `environment` are read at each start.
    """

    def __init__(self, config=(), environment=None, key_types=("ed25519",)):
        self._program = sshd_program()
        self.user = ordinary_user()
        self.port = free_port()
        self.config = list(config)
        self.environment = dict(environment or {})
        # Not under pytest's tmp_path, which only its owner may enter.
        self.directory = Path(tempfile.mkdtemp(prefix="qboard-sshd-"))
        self.directory.chmod(0o755)
        self.home = self.directory / "home"
        self.home.mkdir()
        (self.home / ".bashrc").write_text("cd\n")
        shutil.chown(self.home, self.user)
        self._authorized_keys = self.directory / "authorized_keys"
        self._authorized_keys.touch()
        self._authorized_keys.chmod(0o644)
        self._log = self.directory / "log"
        self._log.touch()
        self._key_files = {kind: self.directory / f"host_{kind}" for kind in key_types}
        self._make_host_keys()
        self._process = None

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()
        shutil.rmtree(self.directory, ignore_errors=True)

    def start(self):
        config = self.directory / "sshd_config"
        config.write_text(
            sshd_config(
                port=self.port,
                host_key_files=self._key_files.values(),
                authorized_keys=self._authorized_keys,
                user=self.user,
                environment={"HOME": self.home} | self.environment,
                extra=self.config,
            )
        )
        starts = self.log().count("Server listening")
        command = self._wrap([self._program, "-D", "-f", config, "-E", self._log])
        self._process = subprocess.Popen(command, stdin=subprocess.DEVNULL)

        def listening():
            assert self._process.poll() is None, f"sshd did not start:\n{self.log()}"
            return self.log().count("Server listening") > starts

        wait_for(listening, "sshd to listen", pause=0.01)

    def stop(self):
        """End the server and its connections. What those had detached lives on."""
        if self._process:
            self._process.send_signal(signal.SIGSTOP)  # so that it accepts no more meanwhile
            self.signal_connections(signal.SIGKILL)
            self._process.kill()
            self._process.wait()
            self._process = None

    def restart(self):
        self.stop()
        self.start()

    def signal_connections(self, number):
        """SIGKILL cuts the open connections, SIGSTOP freezes them. New ones are still accepted."""
        signal_sshds(self._process.pid, number)

    def authorize(self, public_key_line):
        with self._authorized_keys.open("a") as file:
            file.write(public_key_line.strip() + "\n")

    def change_host_key(self):
        self.stop()
        self._make_host_keys()
        self.start()

    def log(self):
        return self._log.read_text(errors="replace")

    def logins(self):
        """How many logins succeeded, over all restarts."""
        return sum(
            line.startswith("Accepted ") and f" for {self.user} from " in line
            for line in self.log().splitlines()
        )

    def _make_host_keys(self):
        self.host_keys = [make_key(path, kind) for kind, path in self._key_files.items()]

    def _wrap(self, command):
        return command


def signal_sshds(ancestor, number):
    # sshd forks just after a login, so freeze what is found until nothing new turns up.
    frozen = set()
    while found := set(_sshd_descendants(ancestor)) - frozen:
        _signal(found, signal.SIGSTOP)
        frozen |= found
    _signal(frozen, number)


def _signal(pids, number):
    for pid in pids:
        with suppress(ProcessLookupError):
            os.kill(pid, number)


def _sshd_descendants(ancestor):
    parents = {}
    for pid in psutil.pids():
        with suppress(OSError):
            stat = Path(f"/proc/{pid}/stat").read_text(errors="replace")
            name, _, fields = stat.partition("(")[2].rpartition(")")
            if name.startswith("sshd"):
                parents[pid] = int(fields.split()[1])
    family = [ancestor]
    for member in family:
        family.extend(pid for pid, parent in parents.items() if parent == member)
    return family[1:]


@pytest.fixture
def sshd():
    with Sshd() as server:
        yield server
