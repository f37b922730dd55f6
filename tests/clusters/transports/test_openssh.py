import subprocess
from contextlib import closing

import pytest

from clusters import shell
from clusters.errors import HostKeyRejected, LoginRefused, SignInNeeded, Unreachable
from clusters.transports.keys import fingerprint
from clusters.transports.openssh import OpenSshTransport
from tests.clusters.transports.connecting import PUBLIC, over_openssh, ssh_config
from tests.services import wait_for

pytestmark = pytest.mark.service


def test_the_users_master_is_shared_and_left_running(sshd):
    sshd.authorize(PUBLIC)
    path = sshd.directory / "master"
    config = ssh_config(sshd, f"ControlPath {path}")
    ssh = ["ssh", "-F", config, "-MN", "-p", str(sshd.port), f"{sshd.user}@127.0.0.1"]
    with subprocess.Popen(ssh) as master:
        try:
            wait_for(path.exists, "the master")
            for _ in range(2):
                with closing(over_openssh(sshd, config)) as transport:
                    assert shell.run(transport, "echo ok").stdout == b"ok\n"
        finally:
            master.terminate()
    assert sshd.logins() == 1


def test_a_config_cannot_switch_host_checks_off(sshd):
    config = ssh_config(sshd, "StrictHostKeyChecking no", "UserKnownHostsFile /dev/null")
    with pytest.raises(HostKeyRejected):
        over_openssh(sshd, config)


@pytest.mark.parametrize("user", ["-V", "a b", "a;b"])
def test_names_that_ssh_would_misread_are_refused(sshd, user):
    sshd.user = user
    with pytest.raises(Unreachable, match="not a host or user name"):
        over_openssh(sshd)


def asking(*answers):
    """An `ask` that gives these answers, and lists its challenges in `asked`."""

    def ask(challenge):
        ask.asked.append(challenge)
        return [answers[len(ask.asked) - 1]]

    ask.asked = []
    return ask


def connect(server, config, **options):
    return closing(
        OpenSshTransport("127.0.0.1", server.port, server.user, config=config, **options)
    )


def test_a_code_is_asked_for_once_and_a_wrong_one_is_not_retried(totp_sshd):
    totp_sshd.authorize(PUBLIC)
    config = ssh_config(totp_sshd)
    with pytest.raises(SignInNeeded, match="qboard connect"):
        connect(totp_sshd, config)
    with pytest.raises(LoginRefused, match="refused the password or code"):
        connect(totp_sshd, config, ask=asking("000000"))
    ask = asking(totp_sshd.code())
    with connect(totp_sshd, config, ask=ask) as transport:
        assert [shell.run(transport, "echo ok").stdout for _ in range(2)] == [b"ok\n"] * 2
    [(prompt,)] = [challenge.prompts for challenge in ask.asked]
    assert "One-time password" in prompt.text
    assert not prompt.echo


def test_a_jump_host_gets_no_empty_password_when_nobody_is_there(password_sshd, sshd):
    sshd.authorize(PUBLIC)
    jump = [f"Host jump\nHostName 127.0.0.1\nPort {password_sshd.port}\nUser {sshd.user}"]
    config = ssh_config(sshd, *jump, "Host 127.0.0.1", "ProxyJump jump", "Host *")
    with (sshd.directory / "known_hosts").open("a") as known:
        known.write(f"[127.0.0.1]:{password_sshd.port} {password_sshd.host_keys[0]}\n")
    with pytest.raises(SignInNeeded):
        connect(sshd, config)
    assert "Failed password" not in password_sshd.log()
    with connect(sshd, config, ask=asking(password_sshd.password)) as transport:
        assert shell.run(transport, "echo ok").stdout == b"ok\n"


def test_the_users_own_config_decides_about_a_new_host_but_not_a_changed_one(sshd):
    sshd.authorize(PUBLIC)
    config, known = ssh_config(sshd, "StrictHostKeyChecking ask"), sshd.directory / "known_hosts"
    known.unlink()
    with pytest.raises(HostKeyRejected):
        connect(sshd, config, ask=asking("no"), allow_new_host=True)
    with connect(sshd, config, ask=(ask := asking("yes")), allow_new_host=True):
        assert fingerprint(sshd.host_keys[0]) in ask.asked[0].instructions
        assert ask.asked[0].prompts[0].echo
    config = ssh_config(sshd, "StrictHostKeyChecking no")
    known.unlink()
    with connect(sshd, config, allow_new_host=True):
        assert sshd.host_keys[0] in known.read_text()
    sshd.change_host_key()
    with pytest.raises(HostKeyRejected):
        connect(sshd, config, allow_new_host=True)
