"""What a node's sampler would write, and runs that have it."""

from datetime import UTC, datetime, timedelta

from experiments.engine.ingest import node_usage
from experiments.models import Stream
from experiments.readers.usage import NodeRecord
from tests.factories import experiments, jobs

START = 1_700_000_000
MB = 2**20


def lines(seconds, cores=1, megabytes=100, gpus=(), read_rate=0, mapped=0, count=60):
    """`megabytes`, `mapped` and each GPU's percentage are a value, or a function of the second."""

    def at(value, second):
        return value(second) if callable(value) else value

    found = [f"begin {START}.000000"]
    found += [f"device {key} GPU-{key} 40960 NVIDIA A100" for key in range(len(gpus))]
    for second in (seconds * number / count for number in range(1, count + 1)):
        time, memory = f"{START + second:.2f}", int(at(megabytes, second) * 1024)
        sizes = f"{memory} {int(at(mapped, second) * 1024)} {memory} {int(read_rate * second)}"
        found.append(f"sample {time} {int(cores * second * 1000)} 0 {sizes} 0 0 0")
        for key, percent in enumerate(at(it, second) for it in gpus):
            found.append(f"gpu {time} {key} 1 {percent} {percent} 2048 250.0")
    return "".join(f"\x1e{line}\n" for line in found).encode()


def record(*parts):
    found = NodeRecord()
    for part in parts:
        found.add(part)
    return found


def add_run(experiment, seconds, state="succeeded", reason="", **nodes):
    """Each of `nodes` is a host, with the arguments of `lines`."""
    began = datetime.fromtimestamp(START, UTC)
    run = experiments.add_run(experiment, state=state, started_at=began, reason=reason)
    ended = None if state == "running" else began + timedelta(seconds=seconds)
    attempt = jobs.change(run.attempts.get(), started_at=began, ended_at=ended)
    jobs.change(attempt.job, nodes=len(nodes) or 1, node_seconds=seconds * len(nodes))
    for host, keys in nodes.items():
        stream = Stream(job=attempt.job, attempt=attempt, kind="usage", host=host)
        node_usage.save([(stream, lines(seconds, **keys))])
    return jobs.change(run, finished_at=ended)
