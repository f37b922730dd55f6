import subprocess
from contextlib import closing

import pytest

from clusters import shell
from clusters.errors import HostKeyRejected, Unreachable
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
