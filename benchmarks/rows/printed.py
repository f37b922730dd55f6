"""The CPU time of reading printed losses, against one regular expression over the same lines."""

import json
import random
import re
import time
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from benchmarks.harness import gauges
from benchmarks.harness.bench import Bench
from benchmarks.harness.results import Result, scaling
from experiments.readers import printed
from experiments.readers.points import Key

LINES = 100_000
POLL = 2**20  # the most that the portal reads of a log at once
TIMES = 8


class LogLayout(NamedTuple):
    name: str
    line: str
    pattern: str  # what a user would write to take the step and the loss
    tag: str = "loss"
    rank: int | None = None


LAYOUTS = (
    LogLayout("short lines", "step {step} loss {loss:.4f}\n", r"step (\d+) loss (\S+)"),
    LogLayout(
        "a logger's lines",
        "2026-03-11 09:{minute:02}:{second:02},{step:03} - train - INFO - epoch {epoch} step {step}"
        " loss={loss} acc={other:.4f} lr={rate:.2e}\n",
        r"step (\d+) loss=(\S+)",
    ),
    LogLayout(
        "Megatron's lines",
        " iteration {step:8}/  900000 | consumed samples: {step:12} | elapsed time per iteration"
        " (ms): {other:.1f} | learning rate: {rate:.3E} | global batch size:    96 | lm loss:"
        " {loss:.6E} | loss scale: 1.0 | grad norm: {other:.3f} |\n",
        r"iteration +(\d+)/.*? lm loss: (\S+)",
        "lm_loss",
    ),
    LogLayout(
        "dictionaries",
        "{{'loss': {loss:.4f}, 'grad_norm': {other}, 'learning_rate': {rate}, 'step': {step}}}\n",
        r"'loss': (?P<loss>[^,]+),.*'step': (?P<step>\d+)",
    ),
    LogLayout(
        "tqdm's bars",
        "\rtrain: {percent:3}%|{meter:10}| {step}/900000 [{minute:02}:{second:02}<10:00,"
        " {other:.2f}it/s, loss={loss:.3g}]",
        r"(\d+)/\d+ \[.*loss=([^\]]+)",
    ),
    LogLayout(
        "mpirun's tagged lines",
        "[1,0]<stdout>:Step #{step}\tLoss: {loss:.6f}\n",
        r"Step #(\d+)\tLoss: (\S+)",
        rank=0,
    ),
)


def measure(_bench: Bench) -> Iterator[Result]:
    for layout in LAYOUTS:
        data = _log(layout)
        ours, points = _least_cpu_time(_read, data, layout)
        theirs, expected = _least_cpu_time(_search, data, layout)
        same = [row for part in points for row in part[["step", "value"]].tolist()] == expected
        gauges.expect(same, f"the losses that the regular expression finds in {layout.name}")
        work = f"CPU time for {LINES:,} printed losses, in {layout.name}"
        yield scaling(work, ours, "one regular expression", theirs, TIMES)


def _log(layout: LogLayout) -> bytes:
    rng = random.Random(0)
    return "".join(
        layout.line.format(
            step=step,
            epoch=step // 1000,
            loss=rng.lognormvariate(0, 1),
            other=rng.random(),
            rate=3e-4 * (1 - step / LINES),
            minute=step // 60 % 60,
            second=step % 60,
            percent=100 * step // LINES,
            meter="\u2588" * (10 * step // LINES),
        )
        for step in range(1, LINES + 1)
    ).encode()


def _least_cpu_time(
    work: Callable[[bytes, LogLayout], list[Any]], data: bytes, layout: LogLayout
) -> tuple[float, list[Any]]:
    times = []
    for _ in range(5):
        began = time.process_time()
        found = work(data, layout)
        times.append(time.process_time() - began)
    return min(times), found


def _read(data: bytes, layout: LogLayout) -> list[Any]:
    """As the portal does: a poll at a time, with the reader's state stored as JSON in between."""
    points, state, offset = [], "{}", 0
    while offset < len(data):
        final = offset + POLL >= len(data)
        reading = printed.read(data[offset : offset + POLL], json.loads(state), now=0, final=final)
        points.append(reading.points[Key(layout.tag, rank=layout.rank)])
        state, offset = json.dumps(reading.state), offset + reading.consumed
    return points


def _search(data: bytes, layout: LogLayout) -> list[Any]:
    pattern = re.compile(layout.pattern)
    step, loss = pattern.groupindex.get("step", 1), pattern.groupindex.get("loss", 2)
    matches = map(pattern.search, data.decode().splitlines())
    return [(int(match[step]), float(match[loss])) for match in matches if match]
