"""The data that qboard and its peers are given: noisy, falling curves at uneven times."""

import json
from collections.abc import Iterator

import numpy as np
from tensorboard.compat.proto import event_pb2

from experiments.readers.events import FILE_HEADER, frame
from experiments.readers.points import POINT, Points

MILLION = 1_000_000
TAGS = ("loss", "val_loss", "train/accuracy", "optimizer/grad_norm")
EVENT_FILE = "events.out.tfevents.1700000000.n1.1.0"


def curve(count: int, seed: int = 0) -> Points:
    """Values are float32, as a framework gives them, and times have a clock's full precision."""
    random = np.random.default_rng(seed)
    points = np.empty(count, POINT)
    points["step"] = np.arange(count)
    points["time"] = 1.7e9 + random.uniform(0.02, 0.03, count).cumsum()
    falling = 0.1 + np.exp(-5 * points["step"] / count)
    points["value"] = (falling + random.normal(0, 0.02, count)).astype(np.float32)
    return points


def curves(count: int) -> dict[str, Points]:
    """`count` points in all, with the tags logged together at each step."""
    found = {tag: curve(count // len(TAGS), seed) for seed, tag in enumerate(TAGS)}
    for points in found.values():
        points["time"] = found[TAGS[0]]["time"]
    return found


def event_file(curves: dict[str, Points]) -> bytes:
    """One event for each point, and a histogram and a text after every 500 steps."""
    records = [FILE_HEADER]
    event = event_pb2.Event()
    value = event.summary.value.add()
    for step, time, values in _rows(curves):
        event.step, event.wall_time = step, time
        for value.tag, value.simple_value in values.items():
            records.append(frame(event.SerializeToString()))
        if step % 500 == 0:
            records.append(_other_records(step, time))
    return b"".join(records)


def json_lines(curves: dict[str, Points]) -> bytes:
    rows = ({"step": step, "time": time, **values} for step, time, values in _rows(curves))
    return "".join(json.dumps(row) + "\n" for row in rows).encode()


def log(count: int) -> bytes:
    """A loss on each line."""
    lines = (
        f"Epoch [1/5], Step [{step}/{count}], Loss: {value:.4f}, lr: 0.001\n"
        for step, _, value in curve(count).tolist()
    )
    return "".join(lines).encode()


def board_files() -> dict[str, bytes]:
    """The event files of four nodes, with 10,000 steps each."""
    data = event_file(curves(10_000 * len(TAGS)))
    return {f"node{number}": data for number in range(4)}


def sweep(count: int) -> list[tuple[dict[str, float], dict[str, float]]]:
    """Five parameters and five metrics for each run."""
    names, tags = ("lr", "momentum", "dropout", "decay", "warmup"), (*TAGS, "val_accuracy")
    return [
        (dict(zip(names, params, strict=True)), dict(zip(tags, values, strict=True)))
        for params, values in np.random.default_rng(0).random((count, 2, 5)).tolist()
    ]


def _rows(curves: dict[str, Points]) -> Iterator[tuple[int, float, dict[str, float]]]:
    first = next(iter(curves.values()))
    columns = zip(*(points["value"].tolist() for points in curves.values()), strict=True)
    for (step, time, _), values in zip(first.tolist(), columns, strict=True):
        yield step, time, dict(zip(curves, values, strict=True))


def _other_records(step: int, time: float) -> bytes:
    weights, note = (event_pb2.Event(step=step, wall_time=time) for _ in range(2))
    counts, edges = np.histogram(np.random.default_rng(step).normal(size=1000), 30)
    histogram = weights.summary.value.add(tag="weights").histo
    histogram.min, histogram.max, histogram.num = edges[0], edges[-1], counts.sum()
    histogram.bucket_limit.extend(edges[1:])
    histogram.bucket.extend(counts)
    text = note.summary.value.add(tag="notes")
    text.metadata.plugin_data.plugin_name = "text"
    text.tensor.dtype = "DT_STRING"
    text.tensor.string_val.append(f"A sample at step {step}".encode())
    return frame(weights.SerializeToString()) + frame(note.SerializeToString())
