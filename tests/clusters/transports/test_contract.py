"""What holds for every transport."""

import random
import signal
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from itertools import repeat

import pytest

from clusters import shell
from clusters.errors import (
    ClusterError,
    CommandInterrupted,
    HostKeyRejected,
    LoginRefused,
    SignInNeeded,
    Unreachable,
)
from clusters.transports.local import LocalTransport
from tests.clusters.transports.connecting import PUBLIC, over_openssh, over_ssh
from tests.services import program, wait_for

pytestmark = pytest.mark.service
remote = pytest.mark.parametrize("connect", [over_ssh, over_openssh])


def locally(_server):
    return LocalTransport()


@pytest.fixture(params=[locally, over_ssh, over_openssh])
def connect(request):
    return request.param


@pytest.fixture
def transport(connect, sshd):
    sshd.authorize(PUBLIC)
    with closing(connect(sshd)) as opened:
        yield opened


def test_streams_and_exit_code_come_back_apart(transport):
    result = shell.run(transport, "echo out; echo err >&2; exit 255")
    assert result == shell.Result(255, b"out\n", b"err\n")


def test_big_data_flows_both_ways_at_once(transport):
    data = random.Random(0).randbytes(20_000_000)
    script = "head -c 5000000 /dev/zero >&2; cat"
    result = shell.run(transport, script, stdin=[data[:9], b"", data[9:]])
    assert (result.stdout == data, len(result.stderr)) == (True, 5_000_000)


def test_a_command_need_not_read_its_input(transport):
    assert shell.run(transport, "echo ok", stdin=repeat(b"x" * 9999)).stdout == b"ok\n"


def test_deadline_and_cap_end_the_command_but_not_the_connection(transport):
    with pytest.raises(CommandInterrupted, match=r"within 0\.3 seconds"):
        shell.run(transport, "while echo; do sleep 0.1; done", timeout=0.3)
    with pytest.raises(CommandInterrupted, match="100,000 bytes"):
        shell.run(transport, "yes >&2", cap=100_000)
    assert shell.run(transport, "echo ok").stdout == b"ok\n"


def test_more_threads_than_sessions_share_one_login(transport, sshd):
    def echo(number):
        return int(shell.run(transport, "sleep 0.5; cat", stdin=[b"%d" % number]).stdout)

    with ThreadPoolExecutor(14) as pool:
        assert list(pool.map(echo, range(14))) == list(range(14))
    assert sshd.logins() <= 1


def test_a_detached_child_outlives_the_connection(transport, sshd):
    job = f"cd {sshd.home}; until [ -e go ]; do sleep 0.05; done; touch done"
    shell.run(transport, f"setsid timeout 60 bash -c {shell.quote(job)} &>/dev/null &")
    transport.close()
    assert not transport.is_alive()
    with pytest.raises(Unreachable):
        shell.run(transport, "true")
    (sshd.home / "go").touch()
    wait_for((sshd.home / "done").exists, "the child")


@pytest.mark.slow
@pytest.mark.parametrize("connect", [locally, over_ssh])
def test_a_child_that_holds_the_streams_is_not_waited_for(transport):
    child = int(shell.run(transport, "setsid sleep 100 & echo $!").stdout)
    assert shell.run(transport, f"kill {child}").exit_code == 0


@pytest.mark.parametrize("connect", [locally, over_ssh])
def test_an_interrupted_command_is_killed(transport, sshd):
    with pytest.raises(CommandInterrupted):
        shell.run(transport, f"echo $BASHPID >{sshd.home}/pid; seq 999; exec sleep 999", cap=900)
    running = f"grep -q 'State:.[RS]' /proc/$(cat {sshd.home}/pid)/status"
    wait_for(lambda: shell.run(transport, running).exit_code, "the command to end")


@remote
def test_start_up_files_do_not_reach_the_output(transport, sshd):
    (sshd.home / ".bashrc").write_text("printf banner")
    (sshd.home / ".bash_profile").write_text("echo quota >&2; export SITE=here; set -eu")
    result = shell.run(transport, "echo $SITE; exit 3", login=True)
    assert result == shell.Result(3, b"here\n", b"", b"bannerquota\n")


@pytest.mark.parametrize("connect", [over_ssh])
def test_start_up_files_cannot_take_the_script_or_the_shell(transport, sshd):
    tcsh = program("tcsh", "tcsh")
    (sshd.home / ".cshrc").write_text("echo hello; setenv SITE 'from tcsh'\n")
    (sshd.home / ".bash_profile").write_text(f"readonly TMOUT=1; read answer; exec {tcsh}")
    script = 'read -r line < <(sleep 1.2; echo late); echo "$SITE $line"; cat'
    assert shell.run(transport, script, stdin=[b"in"], login=True).stdout == b"from tcsh late\nin"
    (sshd.home / ".bash_profile").write_text("echo No access; exit")
    with pytest.raises(CommandInterrupted, match=r"(?s)bash_profile, ends the shell.*No access"):
        shell.run(transport, "true", login=True)
    for other in (tcsh, "sh"):
        (sshd.home / ".bashrc").write_text(f"exec {other}")
        with pytest.raises(CommandInterrupted, match=r"bashrc on the cluster starts another shell"):
            shell.run(transport, f"\ntouch {sshd.home}/ran")
    assert not (sshd.home / "ran").exists()


@remote
def test_a_cut_connection_interrupts(transport, sshd):
    with ThreadPoolExecutor() as pool:
        call = pool.submit(shell.run, transport, "touch ~/on; while echo; do sleep 0.1; done")
        wait_for((sshd.home / "on").exists, "the command")
        sshd.signal_connections(signal.SIGKILL)
        assert isinstance(call.exception(), CommandInterrupted)
    wait_for(lambda: not transport.is_alive(), "the loss to be noticed")
    with pytest.raises(ClusterError):
        shell.run(transport, "true")
    assert sshd.logins() == 1


@remote
def test_the_deadline_holds_on_a_frozen_server(transport, sshd):
    sshd.signal_connections(signal.SIGSTOP)
    with pytest.raises(CommandInterrupted, match="within"):
        shell.run(transport, "cat", stdin=repeat(b"x" * 9999), timeout=0.3)
    sshd.signal_connections(signal.SIGCONT)
    assert shell.run(transport, "echo ok").stdout == b"ok\n"


@remote
@pytest.mark.parametrize(
    ("setting", "message"),
    [("ForceCommand /usr/sbin/nologin", "forced.*not available"), ("MaxSessions 0", "MaxSessions")],
)
def test_a_server_that_runs_no_commands_says_why(connect, sshd, setting, message):
    sshd.config.append(setting)
    sshd.restart()
    sshd.authorize(PUBLIC)
    with closing(connect(sshd)) as transport, pytest.raises(CommandInterrupted, match=message):
        shell.run(transport, "true", timeout=2)


@remote
@pytest.mark.parametrize("tries", [1, 6])
def test_an_unknown_key_is_refused(connect, sshd, tries):
    sshd.config.append(f"MaxAuthTries {tries}")
    sshd.restart()
    with pytest.raises(LoginRefused):
        connect(sshd)


@remote
def test_a_refusal_says_that_a_password_would_do(connect, password_sshd):
    with pytest.raises(LoginRefused, match="would take a password"):
        connect(password_sshd)


@remote
def test_a_second_step_needs_sign_in(connect, totp_sshd):
    totp_sshd.authorize(PUBLIC)
    with pytest.raises(SignInNeeded):
        connect(totp_sshd)


@remote
def test_a_changed_host_key_gets_no_credentials(connect, sshd):
    pinned = sshd.host_keys
    sshd.change_host_key()
    sshd.host_keys = pinned
    with pytest.raises(HostKeyRejected, match="SHA256:"):
        connect(sshd)
    assert sshd.user not in sshd.log()


@remote
def test_a_stopped_server_is_unreachable(connect, sshd):
    sshd.stop()
    with pytest.raises(Unreachable, match="refused"):
        connect(sshd)
