"""What the sampler costs a node, and what a week on 128 nodes stores."""

import os
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from random import randrange as noise

from benchmarks.harness.bench import Bench
from benchmarks.harness.results import Result, megabytes, under
from experiments.readers.usage import NodeRecord
from tests.services.sampled_node import Node
from tests.standins import gpu_tools

SECONDS, WEEK, NODES, GPUS = 300, 7 * 86400, 128, 8
# Eight workers share a gigabyte, and keep taking and freeing memory of their own.
TRAINING = """
shared = b"x" * (1 << 30)
for _ in range(8):
    if not os.fork():
        break
while not os.path.exists(os.environ["QBOARD_ATTEMPT_DIR"] + "/over"):
    batch = b"y" * (20 << 20)
    time.sleep(1)
"""
# The real tool spends tens of milliseconds on loading its library.
SLOW_START = "awk 'BEGIN { for (i = 0; i < 1500000; i++); }'\n"


def measure(_bench: Bench) -> Iterator[Result]:
    with tempfile.TemporaryDirectory() as folder:
        node = Node(Path(folder))
        tool = gpu_tools.install(node.directory / "bin", nvidia="nvidia") / "nvidia-smi"
        tool.write_text(tool.read_text().replace("\n", f"\n{SLOW_START}", 1))
        rank = node.start(node.python(TRAINING), CUDA_VISIBLE_DEVICES="0,1")
        try:
            time.sleep(SECONDS)
            spent = sum(map(_cpu_seconds, node.helpers()))
        finally:
            (node.directory / "over").touch()
        record = node.finish(rank)
    assert record.gpus
    assert 1.0 < record.peak_memory / 2**30 < 1.5
    work = f"a core's share in the first {SECONDS // 60} minutes, for 9 processes and 2 GPUs"
    yield under(work, spent / SECONDS, 0.005, "{:.2%}".format)
    written, stored = _week()
    work = f"a week on {NODES} nodes of {GPUS} GPUs"
    yield under(f"{work}: in the database, at most", NODES * stored, 10e6, megabytes)
    yield under(f"{work}: on the cluster", NODES * written, 250e6, megabytes)


def _cpu_seconds(pid: str) -> float:
    """With the commands that it has run."""
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2].split()
    return sum(map(int, fields[11:15])) / os.sysconf("SC_CLK_TCK")


def _week() -> tuple[int, int]:
    """One node's bytes, for noisy values at the sampler's pace."""
    record, age, written, stored = NodeRecord(), 0.0, 0, 0
    lines = ["begin 1700000000.0", *(f"device {it} GPU-{it} 81920 H100" for it in range(GPUS))]
    while age < WEEK:
        age += min(max(age / 12, 0.1), 10) if age < 600 else min(age / 60, 300)
        now, memory = f"{1.7e9 + age:.2f}", noise(10**8, 2 * 10**8)
        moved = " ".join(str(int(age * 10**8) + noise(10**6)) for _ in range(4))
        lines.append(f"sample {now} {int(age * 30000)} 0 {memory} 900000 {memory} {moved}")
        for key in range(GPUS):
            values = f"{noise(800, 999) / 10} 100 {noise(70000, 80000)} {noise(5000, 7000) / 10}"
            lines.append(f"gpu {now} {key} 30 {values}")
        data, lines = "".join(f"\x1e{line}\n" for line in lines).encode(), []
        record.add(data)
        written, stored = written + len(data), max(stored, len(record.encode()))
    return written, stored
