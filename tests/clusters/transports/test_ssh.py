import os
import re
import signal
import socket
from contextlib import closing
from dataclasses import replace

import pytest

from clusters import shell
from clusters.errors import HostKeyRejected, LoginRefused, SignInNeeded, Unreachable
from clusters.transports.keys import import_key
from clusters.transports.ssh import Credentials, Hop, SshTransport, scan_host_keys
from tests.clusters.transports.connecting import CREDENTIALS, PRIVATE, PUBLIC, hop, over_ssh
from tests.services import wait_for
from tests.services.sshd import Sshd, make_key
from tests.services.sshd_logins import PasswordSshd, TotpSshd

pytestmark = pytest.mark.service


def works(transport):
    with closing(transport):
        return shell.run(transport, "echo ok").stdout == b"ok\n"


def test_any_scanned_key_can_be_the_only_pinned_one():
    with Sshd(key_types=("ed25519", "ecdsa", "rsa")) as server:
        server.authorize(PUBLIC)
        assert scan_host_keys("127.0.0.1", server.port) == server.host_keys
        for key in server.host_keys:
            assert works(SshTransport.connect(replace(hop(server), host_keys=(key,)), CREDENTIALS))
        with pytest.raises(HostKeyRejected, match="No host key is pinned"):
            SshTransport.connect(replace(hop(server), host_keys=()), CREDENTIALS)


def test_the_login_service_is_requested_once_as_servers_written_in_go_demand():
    with Sshd(["LogLevel DEBUG3"]) as server:
        server.authorize(PUBLIC)
        assert works(over_ssh(server))
        received = re.findall(r"receive packet: type (\d+)", server.log())
    assert [kind for kind in received if kind in ("5", "50")] == ["5", "50", "50"]  # RFC 4250


@pytest.mark.parametrize(
    ("offered", "chosen"),
    [("aes128-ctr,aes256-gcm@openssh.com", "aes256-gcm@openssh.com"), ("aes128-ctr", "aes128-ctr")],
)
def test_gcm_is_preferred_and_any_cipher_survives_new_keys(offered, chosen):
    with Sshd([f"Ciphers {offered}", "RekeyLimit 256K", "LogLevel DEBUG1"]) as server:
        server.authorize(PUBLIC)
        data = os.urandom(2**21)
        with closing(over_ssh(server)) as transport:
            assert shell.run(transport, "cat", stdin=[data]).stdout == data
        ciphers = re.findall(r"server->client cipher: (\S+)", server.log())
    assert (set(ciphers), len(ciphers) > 1) == ({chosen}, True)


@pytest.mark.parametrize("methods", ["publickey,keyboard-interactive", "keyboard-interactive"])
def test_each_login_asks_for_one_code(methods):
    asked = []
    with TotpSshd(methods) as server:
        server.authorize(PUBLIC)
        for _ in range(2):
            assert works(over_ssh(server, ask=lambda it: asked.append(it) or [server.code()]))
        with pytest.raises(LoginRefused, match="password or code"):
            over_ssh(server, ask=lambda it: asked.append(it) or ["wrong"])
    assert ["One-time password" in it.prompts[0].text for it in asked] == [True] * 3


@pytest.mark.parametrize("methods", ["password", "publickey,password", "password,publickey"])
def test_a_password_is_asked_for_and_tried_once(methods):
    with PasswordSshd(methods) as server:
        server.authorize(PUBLIC)
        with pytest.raises(SignInNeeded):
            over_ssh(server)
        with pytest.raises(LoginRefused, match="refused the password"):
            over_ssh(server, ask=lambda _: ["wrong"])
        assert works(over_ssh(server, ask=lambda _: [server.password]))
        assert server.log().count("Failed password") == 1


def test_a_password_stands_in_for_a_refused_key(password_sshd):
    assert works(over_ssh(password_sshd, ask=lambda _: [password_sshd.password]))


def test_an_abandoned_or_broken_login_is_no_refusal(totp_sshd):
    def abandon(_):
        raise TimeoutError

    totp_sshd.authorize(PUBLIC)
    with pytest.raises(TimeoutError):
        over_ssh(totp_sshd, ask=abandon)
    with pytest.raises(Unreachable, match="broke during login"):
        over_ssh(totp_sshd, ask=lambda _: totp_sshd.stop() or ["123456"])


@pytest.mark.parametrize("kind", ["ed25519", "ecdsa", "rsa"])
def test_a_certificate_logs_in(certificate_sshd, tmp_path, kind):
    make_key(tmp_path / "key", kind)
    private, public = import_key((tmp_path / "key").read_text())
    assert works(over_ssh(certificate_sshd, Credentials(private, certificate_sshd.certify(public))))


def test_an_expired_certificate_is_named(certificate_sshd):
    expired = certificate_sshd.certify(PUBLIC, "20200110:20200120")
    with pytest.raises(LoginRefused, match="expired on 2020-01"):
        over_ssh(certificate_sshd, Credentials(PRIVATE, expired))


def test_a_jump_host_is_verified_and_carries_the_connection(sshd, jump_sshd):
    jump = hop(jump_sshd)
    sshd.authorize(PUBLIC)
    jump_sshd.authorize(PUBLIC)
    with pytest.raises(HostKeyRejected, match=str(jump.port)):
        over_ssh(sshd, jump=replace(jump, host_keys=(PUBLIC,)))
    assert works(over_ssh(sshd, jump=jump))
    assert jump_sshd.logins() == 1
    scanned = scan_host_keys("127.0.0.1", sshd.port, jump=jump, credentials=CREDENTIALS)
    assert scanned == sshd.host_keys
    with pytest.raises(Unreachable, match="does not allow"):
        over_ssh(jump_sshd, jump=jump)


def test_a_half_dead_connection_is_noticed(sshd):
    sshd.authorize(PUBLIC)
    transport = over_ssh(sshd, keepalive=0.1)
    sshd.signal_connections(signal.SIGSTOP)
    wait_for(lambda: not transport.is_alive(), "the keepalive to give up")


def test_a_silent_server_is_unreachable():
    with socket.create_server(("127.0.0.1", 0)) as silent:
        target = Hop(*silent.getsockname(), "nobody", (PUBLIC,))
        with pytest.raises(Unreachable, match="did not answer"):
            SshTransport.connect(target, CREDENTIALS, timeout=0.3)
