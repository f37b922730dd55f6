"""What real jobs use, against the kernel's own counts."""

import re

import pytest

from experiments.queries import run_usage
from tests.cast import logs
from tests.standins import gpu_tools

pytestmark = [pytest.mark.service, pytest.mark.slow]

MB = 2**20
# Rank N shares 150 MB with two workers, which have 50 * (N + 1) MB each of their own.
TRAIN = """\
import os, re, sys, time
rank = int(os.environ["QBOARD_RANK"])
shared = b"x" * (150 << 20)
ready, go = os.pipe(), os.pipe()
for _ in range(2):
    if not os.fork():
        own = b"y" * (50 * (rank + 1) << 20)
        while time.process_time() < 0.5: pass
        os.write(ready[1], b"."); os.read(go[0], 1); os._exit(0)
for _ in range(2): os.read(ready[0], 1)
path = "{QBOARD_ATTEMPT_DIR}/ranks/usage@{QBOARD_HOST}".format(**os.environ)
before = open(path).read().count("sample")
def is_seen(text):
    if "--until-peak" in sys.argv:  # samplers that share a busy node soon pause for minutes
        return re.search("sample( [^ ]+){5} 2[5-9][0-9]{4} ", text)
    return text.count("sample") >= before + 2
while not is_seen(text := open(path).read()) or "gpu" not in text: time.sleep(0.1)
os.write(go[1], b"..")
for _ in range(2): os.wait()
print("kernel", sum(os.times()[:4]))
"""
FILES = {"train.py": TRAIN, "nvidia-smi": gpu_tools.script("nvidia")}
SETUP = "mkdir bin && install nvidia-smi bin && PATH=$PWD/bin:$PATH"


def test_two_nodes_of_slurm_are_measured_each(submit, drive, connect, slurm):
    connect(slurm)
    resources = {"nodes": 2, "gpus_per_node": 1}
    keys = {"cluster": "slurm", "launcher": "srun", "resources": resources, "setup": SETUP}
    run = submit("python3 train.py", FILES, **keys).runs.get()
    drive()
    run.refresh_from_db()
    assert (run.state, run.warnings, run.objective) == ("succeeded", [], None)
    rows = run.node_usage.order_by("host")
    kernel = [float(re.search(r"kernel (\S+)", log)[1]) for log in logs(run)]
    assert [it.cpu_seconds for it in rows] == pytest.approx(kernel, rel=0.1)
    assert [it.peak_memory_bytes for it in rows] == pytest.approx([258 * MB, 358 * MB], rel=0.1)
    assert [(it.host, list(it.record.gpus)) for it in rows] == [("n1", ["0"]), ("n2", ["0"])]
    assert run_usage.totals([run.pk])[run.pk]["gpu_percent"] == pytest.approx(87)


def test_a_batch_scripts_own_srun_is_measured_on_both_nodes(submit, drive, connect, slurm):
    connect(slurm)
    script = "#!/bin/bash\n#SBATCH --nodes=2 --ntasks-per-node=1 --gres=gpu:1\nsrun bash task.sh\n"
    task = """export QBOARD_RANK=$SLURM_PROCID QBOARD_HOST=$SLURMD_NODENAME
        until [ -e "$QBOARD_ATTEMPT_DIR/ranks/usage@$QBOARD_HOST" ]; do sleep 0.1; done
        exec python3 train.py"""
    keys = {"cluster": "slurm", "script": script, "setup": SETUP}
    run = submit(files=FILES | {"task.sh": task}, **keys).runs.get()
    drive()
    run.refresh_from_db()
    assert run.state == "succeeded", run.message
    rows = run.node_usage.order_by("host")
    kernel = sum(map(float, re.findall(r"kernel (\S+)", logs(run)[0])))
    assert sum(it.cpu_seconds for it in rows) == pytest.approx(kernel, rel=0.1)
    assert [it.peak_memory_bytes for it in rows] == pytest.approx([268 * MB, 358 * MB], rel=0.1)
    assert [list(it.record.gpus) for it in rows] == [["0"], ["0"]]


def test_of_packed_runs_only_the_one_with_the_idle_gpu_is_stopped(submit, drive):
    idle = '[ "$CUDA_VISIBLE_DEVICES" = 0 ] || exec sleep 600'
    wait = 'until [ -e "$QBOARD_EXPERIMENT_DIR"/attempts/2.1/ranks/0.exit ]; do sleep 0.2; done'
    experiment = submit(
        f"{idle}; python3 train.py --until-peak; {wait}",
        FILES,
        setup=SETUP,
        plan=[{"id": "busy"}, {"id": "idle"}],
        resources={"gpus_per_node": 1, "walltime": "2m"},
        pack={"nodes": 1, "runs_per_node": 2, "walltime": "5m", "idle_timeout": "1s"},
        metrics={"stop_on_idle_gpu": "2s"},
    )
    drive()
    busy, stopped = experiment.runs.all()
    assert (busy.state, stopped.state, stopped.reason) == ("succeeded", "stopped", "idle_gpu")
    used = [run.node_usage.get() for run in (busy, stopped)]
    assert [list(it.record.gpus) for it in used] == [["0"], ["1"]]
    assert used[0].peak_memory_bytes == pytest.approx(258 * MB, rel=0.1)
    assert used[1].peak_memory_bytes < 20 * MB
    assert used[1].cpu_seconds < 0.1 < 1 < used[0].cpu_seconds
