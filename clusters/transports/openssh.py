"""The system's `ssh`, with the ~/.ssh/config, agent and Kerberos tickets of the portal's user."""

import re
import shutil
import tempfile
import time
import weakref
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from clusters.errors import (
    ClusterError,
    CommandInterrupted,
    HostKeyRejected,
    LoginRefused,
    SignInNeeded,
    Unreachable,
)
from clusters.shell import decode_output
from clusters.transports.base import Output
from clusters.transports.limits import (
    CONNECT_TIMEOUT,
    KEEPALIVE,
    SESSION_PAUSE,
    Capture,
    no_free_session_error,
    remote_bash,
)
from clusters.transports.process import Children

SSH_FAILED = 255
LARGEST_PIPE = 2**20
# ssh puts both names into ProxyCommand lines, which a shell then reads.
SAFE_NAME = re.compile(r"[\w:][\w.:@+-]*", re.ASCII)
# Options on the command line win over every configuration file.
ALWAYS = (
    "-oBatchMode=yes",
    "-oStrictHostKeyChecking=yes",
    "-oNoHostAuthenticationForLocalhost=no",
    "-oUpdateHostKeys=no",
    "-oForwardAgent=no",
    "-oForwardX11=no",
    "-oClearAllForwardings=yes",
    "-oPermitLocalCommand=no",
    "-oRemoteCommand=none",
    "-oRequestTTY=no",
)
MASTER = (
    "-N",
    "-oControlMaster=yes",
    "-oControlPersist=1h",  # of idleness; it ends a master whose portal was killed
    "-oLogLevel=VERBOSE",  # the level that reports a partial success
    f"-oServerAliveInterval={KEEPALIVE:.0f}",
    "-oServerAliveCountMax=3",
)
# When the master is gone or full, ssh would quietly log in afresh. The failing proxy stops that.
CLIENT = ("-oControlMaster=no", "-oProxyCommand=false", "-oLogLevel=ERROR")


class OpenSshTransport:
    """Connects when made: through the user's ControlMaster if one runs, else through its own."""

    def __init__(
        self,
        host: str,
        port: int | None = None,
        username: str = "",
        *,
        config: Path | None = None,
        timeout: float = CONNECT_TIMEOUT,
    ) -> None:
        for name in (host, username) if username else (host,):
            if not SAFE_NAME.fullmatch(name):
                raise Unreachable(f"{name!r} is not a host or user name that ssh can be given.")
        self._host = host
        self._children = Children()
        self._ssh = ["ssh", *ALWAYS]
        for flag, value in (("-F", config), ("-p", port), ("-l", username)):
            self._ssh += [flag, str(value)] if value else []
        self._stop_master: weakref.finalize[..., OpenSshTransport] | None = None
        try:
            if not self._join_users_master(timeout):
                self._start_master(timeout)
        except BaseException:
            self.close()
            raise

    def bash(self, stdin: Iterable[bytes], *, login: bool, timeout: float, cap: int) -> Output:
        argv = [*self._ssh, *CLIENT, "--", self._host, remote_bash(login)]
        replayable, capture = _RewindableInput(stdin), Capture(timeout, cap)
        while _session_refused(output := self._children.run(argv, replayable, capture)):
            if capture.time_left() < 5 * SESSION_PAUSE:
                raise no_free_session_error()
            capture.stderr.clear()
            time.sleep(SESSION_PAUSE)
        if output.exit_code == SSH_FAILED and not self.is_alive():
            raise CommandInterrupted(f"The connection to {self._host} broke.")
        return output

    def is_alive(self) -> bool:
        return not self._children.closed and _control_master("check", self._ssh, self._host)

    def close(self) -> None:
        self._children.close()
        if self._stop_master:
            self._stop_master()

    def _join_users_master(self, timeout: float) -> bool:
        settings = self._run(["-G"], timeout)
        path = re.search(r"^controlpath (.+)$", decode_output(settings.stdout), re.M)
        if path and _control_master("check", [*self._ssh, "-S", path[1]], self._host):
            self._ssh += ["-S", path[1]]
            return True
        return False

    def _start_master(self, timeout: float) -> None:
        # Not TMPDIR, which can be too long: a socket's path holds about 100 bytes.
        directory = tempfile.mkdtemp(prefix="qboard-ssh-", dir="/tmp")
        self._ssh += ["-S", f"{directory}/master"]
        self._stop_master = weakref.finalize(self, _stop_master, self._ssh, self._host, directory)
        self._run(MASTER, timeout)

    def _run(self, options: Iterable[str], timeout: float) -> Output:
        argv = [*self._ssh, *options, "--", self._host]
        try:
            output = self._children.run(argv, (), Capture(timeout, LARGEST_PIPE))
        except CommandInterrupted:
            raise Unreachable(f"{self._host} did not answer in {timeout:g} seconds.") from None
        if output.exit_code:
            raise _login_failure(self._host, decode_output(output.stderr))
        return output


class _RewindableInput:
    """Input that can be sent again, if no more than one pipe buffer of it has been read."""

    def __init__(self, chunks: Iterable[bytes]) -> None:
        self._chunks = iter(chunks)
        self._kept: list[bytes] = []
        self._size = 0

    def __iter__(self) -> Iterator[bytes]:
        yield from self._kept
        for chunk in self._chunks:
            if self._size <= LARGEST_PIPE:
                self._kept.append(chunk)
                self._size += len(chunk)
            yield chunk


def _session_refused(output: Output) -> bool:
    refusal = b"mux_client_request_session: session request failed"
    return (
        output.exit_code == SSH_FAILED and not output.stdout and output.stderr.startswith(refusal)
    )


def _control_master(order: str, ssh: list[str], host: str) -> bool:
    with suppress(ClusterError):
        argv = [*ssh, "-O", order, "--", host]
        return Children().run(argv, (), Capture(CONNECT_TIMEOUT, LARGEST_PIPE)).exit_code == 0
    return False


def _stop_master(ssh: list[str], host: str, directory: str) -> None:
    _control_master("exit", ssh, host)
    shutil.rmtree(directory, ignore_errors=True)


def _login_failure(host: str, log: str) -> ClusterError:
    said = " ".join(log.strip().splitlines()[-2:])[-500:]
    if "Host key verification failed" in log:
        seen = re.search(r"SHA256:[\w+/]+", log)
        return HostKeyRejected(
            f"The host key of {host}{f', {seen[0]},' if seen else ''} is not in the known_hosts "
            f"file of the portal's Unix user. Check it with the site, then run `ssh {host}` as "
            "that user to record it."
        )
    denied = re.search(r"Permission denied \((.*)\)", log)
    if denied and re.search("keyboard-interactive|password", denied[1]):
        by_hand = (
            f"As the portal's Unix user, run `ssh {host}` with ControlMaster and ControlPersist "
            "set in ~/.ssh/config; the portal then shares that connection."
        )
        if "partial success" in log or "publickey" not in denied[1]:
            return SignInNeeded(f"{host} asks for a password or a one-time code. {by_hand}")
        return LoginRefused(f"{host} refused the keys, but would take a password. {by_hand}")
    if denied or "Too many authentication failures" in log:
        return LoginRefused(
            f"{host} refused the login. Check the keys or the Kerberos ticket of the portal's "
            f"Unix user. ssh said: {said}"
        )
    return Unreachable(f"Could not connect to {host}. ssh said: {said}")
