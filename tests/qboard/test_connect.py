"""`qboard connect`, with real ssh, real schedulers and a portal that it starts itself."""

import json
import os
import subprocess

import pytest
from django.contrib.auth.models import User

import qboard
from clusters.models import Account, Cluster
from tests.services import free_port, wait_for
from tests.services.cluster import Cluster as Site
from tests.services.gridengine import GridEngine
from tests.services.portal import Portal
from tests.services.slurm import NO_SLURM
from tests.services.sshd import make_key

pytestmark = pytest.mark.service


def write_config(folder, **servers):
    """An ssh set-up with an alias for each server. Gives the file and the public key."""
    public = make_key(folder / "id")
    known = (f"[127.0.0.1]:{it.port} {it.host_keys[0]}\n" for it in servers.values())
    (folder / "known_hosts").write_text("".join(known))
    lines = ["Host hpc", "ProxyJump gate"] if "gate" in servers else []
    for alias, server in servers.items():
        lines += [
            f"Host {alias}",
            "HostName 127.0.0.1",
            f"Port {server.port}",
            f"User {server.user}",
        ]
    lines += ["Host nowhere", "HostName 127.0.0.1", f"Port {free_port()}"]
    lines += ["Host *", f"UserKnownHostsFile {folder}/known_hosts", "GlobalKnownHostsFile none"]
    (folder / "config").write_text("\n".join([*lines, f"IdentityFile {folder}/id", ""]))
    return folder / "config", public


@pytest.fixture
def laptop(tmp_path):
    """qboard is installed, and has never run."""
    laptop = Portal(tmp_path, XDG_CONFIG_HOME=str(tmp_path))
    laptop.env.pop("SSH_AUTH_SOCK", None)
    yield laptop
    laptop.qboard("stop")


def succeeds(done):
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.mark.slow
def test_two_commands_on_a_new_laptop_through_a_jump_host_with_a_second_factor(
    laptop, tmp_path, test_cluster, slurm, totp_sshd
):
    config, public = write_config(tmp_path, hpc=test_cluster, gate=totp_sshd)
    test_cluster.authorize(public)
    totp_sshd.authorize(public)
    others = set(test_cluster.connections())
    first = laptop.qboard("connect", "hpc", "--ssh-config", config, input=f"{totp_sshd.code()}\n")
    assert "Next: qboard submit FILE --cluster hpc" in succeeds(first)
    assert "Slurm. Queues: batch (default), debug." in first.stderr
    assert "Sign in with this one-time link" in first.stderr

    succeeds(laptop.qboard("accounts", "set", "hpc", "--workdir", "$HOME/runs/$USER"))
    own = ["environments", "set", "pytorch-2.3", "--cluster", "hpc"]
    succeeds(laptop.qboard(*own, "--module", "module load qboard-test/1.0"))
    file = tmp_path / "job.yaml"
    file.write_text(
        "name: a\ncluster: hpc\nenvironment: pytorch-2.3\n"
        "command: test $QBOARD_TEST_MODULE = loaded -a $SLURM_JOB_PARTITION = batch\n"
    )
    succeeds(laptop.qboard("submit", file, "--wait"))
    assert list(test_cluster.home.glob(f"runs/{test_cluster.user}/*/code"))

    again = json.loads(succeeds(laptop.qboard("connect", "hpc", "--json", input="")))
    assert [queue["max_walltime"] for queue in again["cluster"]["queues"]] == [
        "01:00:00",
        "00:05:00",
    ]
    assert totp_sshd.logins() == 1
    typo = laptop.qboard("connect", "nowhere", "--ssh-config", config)
    assert (typo.returncode, "Connection refused" in typo.stderr) == (1, True)
    listed = json.loads(succeeds(laptop.qboard("clusters", "--json")))
    assert [it["name"] for it in listed] == ["hpc", "local"]

    assert succeeds(laptop.qboard("stop")) == "The portal has stopped.\n"
    assert "qboard serve --detach" in laptop.qboard("ls").stderr
    wait_for(
        lambda: set(test_cluster.connections()) <= others, "the connection to end with the portal"
    )


@pytest.fixture
def beside(web, settings, tmp_path, worker):
    """The user is the one who runs `qboard serve`."""
    settings.HOME = tmp_path
    (tmp_path / "token").write_text(web.token)
    with qboard.Client() as client:
        yield client


@pytest.mark.slow
def test_grid_engine_and_scratch_are_found_with_a_key_that_only_the_agent_has(
    beside, tmp_path, monkeypatch
):
    with Site() as site:
        engine = GridEngine(site)
        (site.home / ".bash_profile").write_text(f"{NO_SLURM}export SCRATCH={site.workdir}\n")
        config, public = write_config(tmp_path, hpc=site)
        site.authorize(public)
        monkeypatch.setenv("SSH_AUTH_SOCK", socket := f"{site.directory}/agent")
        with subprocess.Popen(
            ["ssh-agent", "-D", "-a", socket], stdout=subprocess.DEVNULL
        ) as agent:
            try:
                wait_for(lambda: os.path.exists(socket), "the agent")
                subprocess.run(["ssh-add", "-q", tmp_path / "id"], check=True)
                (tmp_path / "id").unlink()
                engine.stop()
                down = beside.connect("hpc", "big", config)
                assert "Grid Engine does not list its queues" in down["steps"][-1]["detail"]
                assert not Cluster.objects.filter(name="big").exists()
                engine.start()
                found = beside.connect("hpc", "big", config)
            finally:
                agent.terminate()
        assert found["passed"], found["steps"]
        assert (found["cluster"]["scheduler"], found["cluster"]["workdir"]) == (
            "gridengine",
            "$SCRATCH/qboard",
        )
        assert [queue["name"] for queue in found["cluster"]["queues"]] == ["all.q"]
        assert f"{site.workdir}/qboard is writable." in [it["detail"] for it in found["steps"]]
        assert found["steps"][-1]["outcome"] == "passed"
        assert (
            "$SCRATCH/qboard"
            in beside.preview({"name": "a", "command": "true"}, cluster="big")["script"]
        )


def test_a_failed_self_test_shows_until_one_passes(beside, tmp_path, sshd):
    config, public = write_config(tmp_path, box=sshd)
    sshd.authorize(public)
    (sshd.home / ".bash_profile").write_text(NO_SLURM)
    failed = beside.connect("box", ssh_config=config, workdir="$NO_SUCH/qboard")
    assert (failed["passed"], failed["cluster"]["scheduler"]) == (False, "direct")
    assert "NO_SUCH: is not set" in failed["account"]["troubles"][0]["detail"]
    assert beside.connect("box", workdir="")["account"]["troubles"] == []
    with pytest.raises(qboard.Invalid, match="already a cluster box"):
        beside.connect("nowhere", "box", config)


def test_on_a_shared_portal_the_users_ssh_installs_the_portals_key(web, worker, tmp_path, sshd):
    config, public = write_config(tmp_path, box=sshd)
    sshd.authorize(public)
    (sshd.home / ".bash_profile").write_text(NO_SLURM)
    sshd.config.append(
        f"AuthorizedKeysFile {sshd.directory}/authorized_keys {sshd.home}/.ssh/authorized_keys"
    )
    sshd.restart()
    with qboard.Client() as client:
        User.objects.update(is_superuser=False)
        with pytest.raises(qboard.Refused, match="only a superuser may add"):
            client.connect("box", ssh_config=config)
        User.objects.update(is_superuser=True)
        added = client.connect("box", ssh_config=config)
        assert (added["passed"], added["cluster"]["transport"]) == (True, "ssh")
        assert added["cluster"]["host_keys"] == sshd.host_keys[0]

        Account.objects.filter(cluster__name="box").delete()
        User.objects.update(is_superuser=False)
        joined = client.connect("box", "other-name", config)
        assert (joined["passed"], joined["cluster"]["name"]) == (True, "box")
    assert (sshd.home / ".ssh/authorized_keys").read_text().count("qboard") == 2
