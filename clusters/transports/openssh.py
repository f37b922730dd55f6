"""The system's `ssh`, with the ~/.ssh/config, agent and Kerberos tickets of the portal's user."""

import os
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
from clusters.transports import askpass, ssh_config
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
from clusters.transports.ssh_login import MAX_TEXT, Ask, Challenge, Prompt

SSH_FAILED = 255
LARGEST_PIPE = 2**20
# Options on the command line win over every configuration file.
ALWAYS = (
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
    "-oNumberOfPasswordPrompts=1",  # sites lock accounts
    "-oControlMaster=yes",
    "-oControlPersist=1h",  # of idleness; it ends a master whose portal was killed
    "-oLogLevel=VERBOSE",  # the level that reports a partial success
    f"-oServerAliveInterval={KEEPALIVE:.0f}",
    "-oServerAliveCountMax=3",
)
# When the master is gone or full, ssh would quietly log in afresh. The failing proxy stops that.
CLIENT = ("-oControlMaster=no", "-oProxyCommand=false", "-oBatchMode=yes", "-oLogLevel=ERROR")
# By the value of StrictHostKeyChecking that `ssh -G` prints
_HOST_KEY_CHECKS = {"ask": "ask", "accept-new": "accept-new", "false": "accept-new"}


class OpenSshTransport:
    """Connects when made: through the user's ControlMaster if one runs, else through its own."""

    def __init__(
        self,
        host: str,
        port: int | None = None,
        username: str = "",
        *,
        config: Path | str | None = None,
        agent: str = "",
        ask: Ask | None = None,
        allow_new_host: bool = False,
        timeout: float = CONNECT_TIMEOUT,
    ) -> None:
        """With `allow_new_host`, the configuration decides about an unknown host's key, as it does
        in a terminal. A changed key is always refused."""
        if username:
            ssh_config.check_name(username)
        flags = ssh_config.options(config, port, username)
        settings = ssh_config.resolve(host, flags)
        self._host, self._ask, self._has_asked = host, ask, False
        self._children = Children()
        self._ssh = ["ssh", *ALWAYS, *flags]
        self._stop_master: weakref.finalize[..., OpenSshTransport] | None = None
        path = settings.get("controlpath")
        if path and _control_master("check", [*self._ssh, "-S", path], host):
            self._ssh += ["-S", path]
            return
        policy = settings["stricthostkeychecking"] if allow_new_host else "true"
        try:
            self._start_master(_HOST_KEY_CHECKS.get(policy, "yes"), agent, timeout)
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

    def _start_master(self, host_key_check: str, agent: str, timeout: float) -> None:
        # Not TMPDIR, which can be too long: a socket's path holds about 100 bytes.
        directory = tempfile.mkdtemp(prefix="qboard-ssh-", dir="/tmp")
        self._ssh += ["-S", f"{directory}/master"]
        self._stop_master = weakref.finalize(self, _stop_master, self._ssh, self._host, directory)
        argv = [
            *(*self._ssh, *MASTER, f"-oBatchMode={'no' if self._ask else 'yes'}"),
            *(f"-oStrictHostKeyChecking={host_key_check}", "--", self._host),
        ]
        # An agent's socket ends with the session that had it, and the portal may have a newer one.
        variables = {"SSH_AUTH_SOCK": agent} if agent and os.path.exists(agent) else {}
        try:
            output = askpass.run(argv, variables, self._answer, timeout)
        except CommandInterrupted:
            raise Unreachable(f"{self._host} did not answer in {timeout:g} seconds.") from None
        if output.exit_code:
            log = decode_output(output.stderr)
            raise _login_failure(self._host, log, has_asked=self._has_asked)

    def _answer(self, question: str) -> str:
        if not self._ask:  # a jump host's ssh does not inherit BatchMode
            raise _sign_in_needed(self._host)
        self._has_asked = True
        instructions, _, prompt = question[-MAX_TEXT:].rpartition("\n")
        is_secret = "(yes/no" not in prompt and "type 'yes'" not in prompt
        challenge = Challenge(self._host, "", instructions, (Prompt(prompt, not is_secret),))
        return "".join(self._ask(challenge))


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


def _sign_in_needed(host: str) -> SignInNeeded:
    return SignInNeeded(
        f"{host} asks for a password or a one-time code. Run `qboard connect {host}`, or press "
        "Sign in on the account's page."
    )


def _login_failure(host: str, log: str, *, has_asked: bool) -> ClusterError:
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
        if has_asked:
            return LoginRefused(f"{host} refused the password or code.")
        if "partial success" in log or "publickey" not in denied[1]:
            return _sign_in_needed(host)
        return LoginRefused(f"{host} refused the keys, but would take a password: sign in.")
    if denied or "Too many authentication failures" in log:
        return LoginRefused(
            f"{host} refused the login. Check the keys or the Kerberos ticket of the portal's "
            f"Unix user. ssh said: {said}"
        )
    return Unreachable(f"Could not connect to {host}. ssh said: {said}")
