"""Record what a release stores, for test_release.py to open.

    python -m tests.release.record PATH/TO/THE/RELEASE/bin/qboard tests/release/COMMIT.tar.gz

It works in /srv/qboard, and the host's name ends up in the files. So run it as root under
`unshare --mount --uts`, after `mount -t tmpfs none /srv` and `hostname node1`.
"""

import io
import json
import sys
import tarfile
from pathlib import Path

from tests.services import wait_for
from tests.services.portal import Portal

ROOT = Path("/srv/qboard")
SECRET = "correct-horse-battery-staple"
STEPS, GATE_STEP = 5000, 4500  # more than one chunk holds
TRAIN = f"""
import json, os, sys, time
params = json.load(open(os.environ["QBOARD_PARAMS"]))
x, rank = params["x"], int(os.environ["QBOARD_RANK"])
assert len(os.environ["SERVICE_TOKEN"]) == {len(SECRET)}
print("ran", file=open(os.environ["QBOARD_CHECKPOINT_DIR"] + "/ledger", "a"))
for step in range({STEPS} if params.get("long") else 50):
    while step == {GATE_STEP} and x == params.get("wait") and not os.path.exists("{ROOT}/gate"):
        time.sleep(0.2)
    with open(os.environ["QBOARD_METRICS"], "a") as file:
        print(json.dumps({{"step": step, "loss": x + rank + step % 4 / 4}}), file=file)
    if step % 25 == 0:
        print(f"step {{step}} val_loss={{x + 1 / (step + 1):.4f}}")
sys.exit(3 if x == 13 else 0)
"""


def submit(portal, name, **keys):
    document = {
        "name": name,
        "cluster": "local",
        "code": {"upload": "."},
        "command": "python3 train.py",
        "env": {"SERVICE_TOKEN": SECRET},
    }
    (ROOT / "code/experiment.json").write_text(json.dumps(document | keys))
    done = portal.qboard("submit", ROOT / "code/experiment.json", "--json")
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)["id"]


def runs_of(portal, experiment):
    return portal.get("runs/", experiment=experiment)["results"]


def losses(portal, run):
    series = portal.get(f"runs/{run['id']}/metrics/", tag="loss", points=0)["series"]
    return [one["values"] for one in series]


def fill(portal):
    """Returns the API's answers about the experiments that have finished."""
    space = {"x": {"type": "float", "low": 0, "high": 1}}
    search = {"space": space, "design_size": 3, "propose_points": 1, "max_iterations": 1}
    finished = [
        submit(portal, "ranks", params={"x": 1, "long": True}, resources={"ranks_per_node": 2}),
        submit(portal, "plan", plan=[{"id": "größe", "x": 0.5}, {"x": 13}], tags=["first"]),
        submit(portal, "search", search=search),
    ]
    wait_for(lambda: all(portal.get(f"experiments/{it}/")["finished"] for it in finished), str)
    routes = [f"experiments/{it}/" for it in finished]
    routes += [f"events/?experiment={it}" for it in finished]
    for run in (f"runs/{run['id']}" for it in finished for run in runs_of(portal, it)):
        routes += [f"{run}/", f"{run}/metrics/?points=0"]
        routes += [f"{run}/logs/{log['id']}/" for log in portal.get(f"{run}/logs/")["results"]]

    waiting = {"params": {"long": True, "wait": 2}, "plan": [{"x": 2}, {"x": 3}]}
    pack = {"nodes": 1, "walltime": "1h", "runs_per_node": 1, "idle_timeout": 1}
    for experiment in (
        submit(portal, "in flight", **waiting, max_concurrent=1),
        submit(portal, "packed", **waiting, resources={"walltime": "10m"}, pack=pack),
    ):
        first = runs_of(portal, experiment)[0]
        wait_for(lambda run=first: list(map(len, losses(portal, run))) == [GATE_STEP], str)
    return {route: portal.api.get(route).json() for route in routes}


def main(program, target):
    (ROOT / "code").mkdir(parents=True)
    (ROOT / "code/train.py").write_text(TRAIN)
    portal = Portal(ROOT, program)
    portal.env = {"QBOARD_HOME": str(portal.home), "HOME": str(ROOT), "PATH": "/usr/bin:/bin"}
    portal.env |= {"USER": "researcher", "LANG": "C.UTF-8"}
    try:
        answers = json.dumps(fill(portal.start())).replace(portal.url, "PORTAL").encode()
        assert portal.qboard("backup", ROOT / "backup.zip").returncode == 0
    finally:
        portal.stop()
    # The jobs in flight end while the portal is off, so only their files say how.
    (ROOT / "gate").touch()
    journals = list(portal.home.glob("work/**/jobs/*/journal"))
    wait_for(lambda: all("close" in journal.read_text() for journal in journals), str)

    with tarfile.open(target, "w:gz") as archive:
        archive.add(ROOT / "backup.zip", "backup.zip")
        for name in ("qboard.sqlite3", "encryption.key", "token", "files", "work"):
            archive.add(portal.home / name, f"home/{name}")
        for log in portal.home.glob("qboard.sqlite3-wal"):
            archive.add(log, f"home/{log.name}")
        member = tarfile.TarInfo("answers.json")
        member.size = len(answers)
        archive.addfile(member, io.BytesIO(answers))


if __name__ == "__main__":
    main(*sys.argv[1:])
