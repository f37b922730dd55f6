"""`qboard serve`, as a new user meets it."""

import json
import os
import signal
import socket
from contextlib import suppress
from pathlib import Path

import httpx
import psutil
import pytest

from portal import home
from tests.services import wait_for


def group(leader):
    """The live processes in the portal's process group."""
    found = []
    for pid in psutil.pids():
        with suppress(ProcessLookupError, psutil.NoSuchProcess):
            if os.getpgid(pid) == leader and psutil.Process(pid).status() != psutil.STATUS_ZOMBIE:
                found.append(pid)
    return found


@pytest.mark.slow
def test_the_demo_trains_live_and_jobs_outlive_the_portal(new_portal, tmp_path):
    portal = new_portal().start("--demo")
    with httpx.Client(trust_env=False, follow_redirects=True) as browser:
        assert "demo" in browser.get(portal.link).text
    with httpx.Client(trust_env=False, follow_redirects=True) as stranger:
        assert "has been used" in stranger.get(portal.link).text

    def curves(run):
        return portal.get(f"runs/{run}/metrics/", tag="loss", points=0)["series"]

    first, second = wait_for(lambda: len(found := curves(1)) == 2 and found, "the demo's curves")
    assert {first["rank"], second["rank"]} == {0, 1}
    assert first["values"][0] != second["values"][0]
    portal.api.post("experiments/1/cancel/").raise_for_status()

    gate = tmp_path / "gate"
    point = """echo '{{"loss": {}}}' >> "$QBOARD_METRICS" """
    command = f"{point.format(2)}; until [ -e {gate} ]; do sleep .1; done; {point.format(1)}"
    (tmp_path / "e.json").write_text(
        json.dumps({"name": "e", "cluster": "local", "command": command})
    )
    assert json.loads(portal.qboard("submit", tmp_path / "e.json", "--json").stdout)["id"] == 2
    wait_for(lambda: curves(2), "the first point")
    leader = portal.process.pid
    assert len(group(leader)) >= 4
    portal.stop()
    assert (portal.process.returncode, group(leader)) == (0, [])
    assert "Traceback" not in portal.log.read_text()

    gate.touch()
    portal.start("--demo")
    wait_for(lambda: portal.get("runs/2/")["state"] == "succeeded", "the run to be picked up")
    assert curves(2)[0]["values"] == [2, 1]
    assert portal.get("experiments/")["count"] == 2

    token = portal.qboard("token").stdout.strip()
    assert portal.api.get("runs/", headers={"Authorization": f"Bearer {token}"}).is_success
    assert "already running" in portal.qboard("serve", "--port", 0).stderr

    for name in ("worker", "web"):
        killed = child(portal, name)
        os.kill(killed, signal.SIGKILL)
        wait_for(lambda it=name, old=killed: child(portal, it) not in (None, old), f"a new {name}")
    assert portal.qboard("submit", tmp_path / "e.json", "--wait").returncode == 0

    portal.process.kill()
    portal.process.wait()
    wait_for(lambda: not group(portal.process.pid), "the children to follow their supervisor")


def child(portal, name):
    with suppress(psutil.NoSuchProcess):
        children = psutil.Process(portal.process.pid).children()
        return next((it.pid for it in children if it.name() == f"qboard {name}"), None)


@pytest.mark.slow
def test_a_web_process_leaves_ctrl_c_to_its_master(new_portal):
    portal = new_portal().start()
    master = psutil.Process(child(portal, "web"))
    (serving,) = master.children()
    serving.send_signal(signal.SIGINT)
    assert portal.get("experiments/")["count"] == 0
    assert master.children() == [serving]


@pytest.mark.slow
def test_a_port_in_use_is_named(new_portal):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        done = new_portal().qboard("serve", "--port", port)
    assert done.returncode == 1
    assert done.stderr.startswith(f"Error: Port {port} is already in use.")


def test_nfs_is_recognised_by_the_nearest_mount(tmp_path):
    mounts = tmp_path / "mounts"
    mounts.write_text(
        "/dev/a / ext4 rw 0 0\nfs:/h /my\\040homes nfs4 rw 0 0\n/dev/b /my\\040homes/b xfs rw 0 0\n"
    )
    verdicts = [home.is_on_nfs(Path(p), mounts) for p in ("/my homes/a", "/my homes/b/x", "/srv")]
    assert verdicts == [True, False, False]
