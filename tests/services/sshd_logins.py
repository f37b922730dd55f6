"""Private SSH servers that want a one-time code, a password or a certificate, and a jump host."""

import os
import secrets
import subprocess
import time
from pathlib import Path

import pytest

from tests.services import missing, program
from tests.services.sshd import Sshd, keygen, make_key


class PrivateEtcSshd(Sshd):
    """Sees files of its own in place of one entry of /etc, in a mount namespace of its own."""

    def __init__(self, entry, config):
        self._unshare = [program("unshare", "util-linux"), "--mount"]
        if os.geteuid() != 0 or subprocess.run([*self._unshare, "true"]).returncode:
            missing("root with the right to make a mount namespace")
        super().__init__(config)
        self.replacement = self.directory / entry

    def _wrap(self, command):
        script = 'mount --bind "$0" "/etc/${0##*/}" && exec "$@"'
        return [*self._unshare, "sh", "-c", script, self.replacement, *command]


class TotpSshd(PrivateEtcSshd):
    def __init__(self, methods="publickey,keyboard-interactive"):
        self._oathtool = program("oathtool", "oathtool")
        if not any(Path("/usr/lib").glob("*/security/pam_oath.so")):
            missing("pam_oath (Debian package libpam-oath)")
        super().__init__(
            "pam.d",
            ["UsePAM yes", "KbdInteractiveAuthentication yes", f"AuthenticationMethods {methods}"],
        )
        self._seed, self._step = secrets.token_hex(20), 0
        users = self.directory / "users.oath"
        users.touch(0o600)
        users.write_text(f"HOTP/T30/6 {self.user} - {self._seed}\n")
        self.replacement.mkdir()
        (self.replacement / "sshd").write_text(
            f"auth required pam_oath.so usersfile={users} window=20 digits=6\n"
            "account required pam_permit.so\nsession required pam_permit.so\n"
        )

    def code(self):
        """A code works once, so each call gives that of a later half minute."""
        self._step = max(self._step + 1, int(time.time()) // 30)
        command = [self._oathtool, "--totp", f"--now=@{self._step * 30}", self._seed]
        return subprocess.check_output(command, text=True).strip()


class PasswordSshd(PrivateEtcSshd):
    def __init__(self, methods="any"):
        openssl = program("openssl", "openssl")
        super().__init__(
            "shadow", ["PasswordAuthentication yes", f"AuthenticationMethods {methods}"]
        )
        self.password = f"pässword {secrets.token_hex(8)}"
        command = [openssl, "passwd", "-6", "-stdin"]
        hashed = subprocess.check_output(command, input=self.password.encode()).decode().strip()
        self.replacement.touch(0o600)
        self.replacement.write_text(f"{self.user}:{hashed}:20000:0:99999:7:::\n")


class CertificateSshd(Sshd):
    def __init__(self):
        super().__init__()
        self._authority = self.directory / "authority"
        make_key(self._authority)
        self.config.append(f"TrustedUserCAKeys {self._authority}.pub")

    def certify(self, public_line, validity="-5m:+1h", user=None):
        subject = self.directory / "subject.pub"
        subject.write_text(public_line + "\n")
        keygen("-s", self._authority, "-I", "t", "-n", user or self.user, "-V", validity, subject)
        return (self.directory / "subject-cert.pub").read_text()


@pytest.fixture
def totp_sshd():
    with TotpSshd() as server:
        yield server


@pytest.fixture
def password_sshd():
    with PasswordSshd() as server:
        yield server


@pytest.fixture
def certificate_sshd():
    with CertificateSshd() as server:
        yield server


@pytest.fixture
def jump_sshd(sshd):
    """A server that runs no commands, and forwards only to `sshd`."""
    with Sshd([f"PermitOpen 127.0.0.1:{sshd.port}", "MaxSessions 0"]) as server:
        yield server
