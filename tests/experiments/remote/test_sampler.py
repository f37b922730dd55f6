"""The sampler beside real processes, against the kernel's own counts."""

import pytest

from tests.services import wait_for
from tests.services.sampled_node import Node
from tests.standins import gpu_tools
from tests.standins.gpu_tools import MIG_UUIDS, UUIDS

MB = 2**20
UNTIL_GPUS = 'until grep -qs gpu "$QBOARD_ATTEMPT_DIR/ranks/usage@n1"; do sleep 0.1; done'


@pytest.fixture
def node(tmp_path):
    return Node(tmp_path / "attempt")


def test_a_run_that_ends_before_any_sample_is_measured_and_keeps_its_exit_code(node):
    text = "held = b'x' * (200 << 20); burn(0.3); open('/dev/null', 'wb').write(held); os._exit(3)"
    record = node.finish(node.start(node.python(text)), code=3)
    cpu, _, written, *_ = record.totals
    assert cpu == pytest.approx(0.32, abs=0.06)
    assert record.peak_memory == pytest.approx(208 * MB, rel=0.05)
    assert written == pytest.approx(200 * MB, rel=0.01)


def test_forked_workers_count_their_shared_pages_once_and_their_own_each(node):
    text = """
shared = b'x' * (200 << 20)
ready, go = os.pipe(), os.pipe()
for _ in range(3):
    if not os.fork():
        own = b'y' * (50 << 20)
        burn(0.2); os.write(ready[1], b'.'); os.read(go[0], 1); os._exit(0)
for _ in range(3): os.read(ready[0], 1)
until_written("sample", 2)
os.write(go[1], b'...')
for _ in range(3): os.wait()
open(os.environ["QBOARD_ATTEMPT_DIR"] + "/cpu", "w").write(str(sum(os.times()[:4])))
"""
    record = node.finish(node.start(node.python(text)))
    assert record.peak_memory == pytest.approx(358 * MB, rel=0.07)
    assert record.totals[0] == pytest.approx(float((node.directory / "cpu").read_text()), rel=0.1)


def test_a_daemon_and_a_child_that_nobody_waits_for_count_too(node):
    text = """
import signal
signal.signal(signal.SIGCHLD, signal.SIG_IGN)
done = os.pipe()
for is_daemon in (True, False):
    if not os.fork():
        if is_daemon and os.fork(): os._exit(0)
        burn(0.5); until_written("sample", 2); os._exit(0)
os.close(done[1]); os.read(done[0], 1)
until_written("sample", 2)
"""
    assert node.finish(node.start(node.python(text))).totals[0] == pytest.approx(1.05, abs=0.1)


def test_ranks_share_one_sampler_which_outlasts_the_first_and_ignores_other_runs(node, tmp_path):
    other = Node(tmp_path / "other")
    wait = f"until [ -e {tmp_path}/%s ]; do sleep 0.1; done"
    first = node.start(wait % "go")
    wait_for((node.directory / "ranks/usage@n1").exists, "the first rank")
    hold = "held = b'x' * (100 << 20); burn(0.3); until_written('sample', 2)"
    second = node.start(f"touch {tmp_path}/go; {node.python(hold)}")
    neighbour = other.start(other.python(hold.replace("100", "300").replace("0.3", "0.8")))
    record = node.finish(first, second)
    assert (node.directory / "ranks/usage@n1").read_text().count("begin") == 1
    assert max(it.memory for it in record.samples) == pytest.approx(110 * MB, rel=0.1)
    assert record.totals[0] == pytest.approx(0.35, abs=0.1)
    assert other.finish(neighbour).peak_memory == pytest.approx(308 * MB, rel=0.05)


def test_the_sampler_and_a_hung_tool_end_even_if_the_rank_is_killed(node):
    gpu_tools.install(node.directory / "bin", nvidia="hung")
    rank = node.start(f"exec 2>&-; {node.python('until_written(chr(30), 12)')}; kill -KILL $PPID")
    record = node.finish(rank, code=-9)
    assert len(record.samples) >= 10
    assert not record.gpus


A100, MI250 = "NVIDIA A100-SXM4-40GB", "AMD Instinct MI250X"
BUSY, IDLE = (A100, 87, 30000, 251), (A100, 0, 4, 52)
USE = 'echo "$$, %s, 700" >"$QBOARD_ATTEMPT_DIR/bin/apps"; '
GPU_CASES = [
    ("nvidia", {"CUDA_VISIBLE_DEVICES": "1"}, "", {"1": IDLE}),
    (
        "nvidia",
        {"CUDA_VISIBLE_DEVICES": f"{UUIDS[0][:12]},{UUIDS[2]},-1,1"},
        "",
        {"0": BUSY, "2": ("GeForce GTX 680", None, 100, None)},
    ),
    (
        "nvidia",
        {"CUDA_VISIBLE_DEVICES": MIG_UUIDS[1]},
        USE % UUIDS[3],
        {"3.1": (f"{A100} MIG 1g.5gb", None, 700, None)},
    ),
    ("nvidia", {"QBOARD_GPUS_PER_NODE": "1"}, USE % UUIDS[0], {"0": BUSY}),
    (
        "rocm",
        {"ROCR_VISIBLE_DEVICES": "1,2", "HIP_VISIBLE_DEVICES": "0"},
        "",
        {"1": (MI250, 64, 2048, None)},
    ),
    ("rocm", {"ROCR_VISIBLE_DEVICES": "GPU-5e6f"}, "", {"2": (MI250, 99, 4096, 300)}),
    ("xpu", {"ZE_AFFINITY_MASK": "1.0,1.1"}, "", {"1": ("Intel GPU", 45, 4096, 310)}),
    (
        "xpu",
        {"QBOARD_GPUS_PER_NODE": "2"},
        "",
        {"0": ("Intel GPU", None, None, 280), "1": ("Intel GPU", 45, 4096, 310)},
    ),
]


def test_only_the_runs_own_gpus_are_recorded(tmp_path):
    started = []
    for number, (vendor, variables, first, _) in enumerate(GPU_CASES):
        node = Node(tmp_path / str(number))
        gpu_tools.install(node.directory / "bin", **{"nvidia": "driverless", vendor: vendor})
        started.append((node, node.start(f"{first}{UNTIL_GPUS}", **variables)))
    for (node, rank), (*_, expected) in zip(started, GPU_CASES, strict=True):
        found = {
            key: (gpu.name, it.percent, it.memory and it.memory // MB, it.watts)
            for key, gpu in node.finish(rank).gpus.items()
            for it in gpu.samples[:1]
        }
        assert found == expected
