"""What a run used on one node, from the file that `remote/usage.sh` and its sampler write.

    begin TIME                     a sampler starts, and its counts from zero
    sample TIME CPU DETACHED_CPU MEMORY MAPPED PEAK READ WRITTEN RECEIVED SENT
    device KEY UUID TOTAL_MIB NAME                        one of the run's own GPUs
    gpu TIME KEY READINGS MEAN_PERCENT TOP_PERCENT USED_MIB WATTS
    exit TIME CPU READ WRITTEN     the kernel's counts for all that one rank has waited for
    largest PEAK                   and for the largest of those processes

CPU is in milliseconds, memory in kB, and I/O in bytes. `-` is unknown. As in the journal, each line
begins with the byte 036.
"""

import re
import zlib
from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import groupby
from typing import NamedTuple, Self, TypeVar

import orjson

MAX_SAMPLES = 360  # kept of a node, and of each of its GPUs
MAX_GPUS = 64
IDLE_PERCENT = 1  # a driver's own work can show as this much
FEWEST_IDLE_READINGS = 3

_TIME, _COUNT, _KEY = r"(\d{1,11}\.\d{1,9})", r" (\d{1,18})", r"(\d{1,4}(?:\.\d{1,2})?)"
_READING = r" (-|\d{1,9}(?:\.\d)?)"
_LINES = {
    kind: re.compile(f"{kind}{rest}", re.ASCII)
    for kind, rest in {
        "begin": f" {_TIME}",
        "sample": f" {_TIME}{_COUNT * 9}",
        "device": rf" {_KEY} ([\w/-]{{1,100}}){_READING} ([ -~]*)",
        "gpu": f" {_TIME} {_KEY}{_COUNT}{_READING * 4}",
        "exit": f" {_TIME}{_COUNT * 3}",
        "largest": _COUNT,
    }.items()
}


class Sample(NamedTuple):
    time: float
    memory: int  # the most since the sample before
    mapped: int  # the part that maps files, which the kernel can take back
    # Since the start
    cpu_seconds: float
    read: int
    written: int
    received: int
    sent: int


class GpuSample(NamedTuple):
    time: float
    seconds: float  # that it stands for
    percent: float | None
    memory: int | None
    watts: float | None


T = TypeVar("T", Sample, GpuSample)


@dataclass
class Gpu:
    name: str
    uuid: str | None
    total_memory: int | None
    busy_at: float  # when it was last seen at work, or the start
    idle_readings: int = 0  # since then
    was_busy: bool = False
    samples: list[GpuSample] = field(default_factory=list)

    @property
    def idle_seconds(self) -> float:
        """For how long it has done nothing, up to its last reading."""
        is_known = self.idle_readings >= FEWEST_IDLE_READINGS
        return self.samples[-1].time - self.busy_at if is_known else 0

    @property
    def overall(self) -> GpuSample:
        return merge_gpu_samples(self.samples or [GpuSample(self.busy_at, 0, None, None, None)])


@dataclass
class NodeRecord:
    began: float = 0
    until: float = 0
    peak_memory: int | None = None
    samples: list[Sample] = field(default_factory=list)
    gpus: dict[str, Gpu] = field(default_factory=dict)
    # Each is CPU seconds, and bytes read, written, received and sent.
    earlier: list[float] = field(default_factory=lambda: [0] * 5)  # by samplers before this one
    sampled: list[float] = field(default_factory=lambda: [0] * 5)
    waited: list[float] = field(default_factory=lambda: [0] * 5)
    detached_cpu: float = 0

    @classmethod
    def decode(cls, data: bytes | memoryview) -> Self:
        record = cls(**orjson.loads(zlib.decompress(data))) if data else cls()
        record.samples = [Sample(*row) for row in record.samples]
        record.gpus = {key: Gpu(**gpu) for key, gpu in record.gpus.items()}  # type: ignore[arg-type]
        for gpu in record.gpus.values():
            gpu.samples = [GpuSample(*row) for row in gpu.samples]
        return record

    def encode(self) -> bytes:
        return zlib.compress(orjson.dumps(self, default=list), 3)

    @property
    def totals(self) -> list[float]:
        """Samples miss a process's last moments, and the ranks miss what nobody waited for."""
        waited = [self.waited[0] + self.detached_cpu, *self.waited[1:]]
        parts = zip(self.earlier, self.sampled, waited, strict=True)
        return [before + max(counts) for before, *counts in parts]

    def add(self, data: bytes) -> None:
        """`data` is whole lines. One that a full disk has garbled is passed over."""
        for written in data.decode("ascii", "replace").split("\n"):
            line = written.rpartition("\x1e")[2]
            kind = line.partition(" ")[0]
            found = _LINES[kind].fullmatch(line) if kind in _LINES else None
            if found and (self.began or kind == "begin"):
                getattr(self, f"_on_{kind}")(*found.groups())
        self.samples = _thin(self.samples, _merge_samples)
        for gpu in self.gpus.values():
            gpu.samples = _thin(gpu.samples, merge_gpu_samples)

    def _on_begin(self, time: str) -> None:
        self.began, self.until = self.began or float(time), max(self.until, float(time))
        self.earlier, self.sampled, self.waited = self.totals, [0] * 5, [0] * 5
        self.detached_cpu = 0

    def _on_sample(self, time: str, *numbers: str) -> None:
        cpu, detached, memory, mapped, peak, *moved = map(int, numbers)
        self.sampled = list(map(max, self.sampled, [cpu / 1000, *moved]))
        self.detached_cpu, self.until = detached / 1000, max(self.until, float(time))
        self._on_largest(str(peak))
        # Nothing is resident between the last process's end and the sampler's.
        if memory and float(time) > (self.samples[-1].time if self.samples else self.began):
            seconds, *counts = map(sum, zip(self.earlier, self.sampled, strict=True))
            sizes = memory * 1024, min(mapped, memory) * 1024
            self.samples.append(Sample(float(time), *sizes, round(seconds, 3), *map(int, counts)))

    def _on_exit(self, time: str, cpu: str, read: str, written: str) -> None:
        for place, count in enumerate([int(cpu) / 1000, int(read), int(written)]):
            self.waited[place] += count
        # Only the sampler's clock is safe from being set, so a jump does not count.
        if not self.samples or float(time) < self.until + 3600:
            self.until = max(self.until, float(time))

    def _on_largest(self, peak: str) -> None:
        self.peak_memory = min(max(self.peak_memory or 0, int(peak) * 1024), 2**60) or None

    def _on_device(self, key: str, uuid: str, total: str, name: str) -> None:
        if key not in self.gpus and len(self.gpus) < MAX_GPUS:
            known = None if uuid == "-" else uuid
            self.gpus[key] = Gpu(name[:100], known, _bytes(total), busy_at=self.until)

    def _on_gpu(self, time: str, key: str, count: str, *readings: str) -> None:
        mean, top, memory, watts = readings
        gpu, now = self.gpus.get(key), float(time)
        if not gpu or now <= (since := gpu.samples[-1].time if gpu.samples else gpu.busy_at - 1):
            return
        seconds = round(now - max(since, self.began), 2)
        gpu.samples.append(GpuSample(now, seconds, _number(mean), _bytes(memory), _number(watts)))
        if top != "-" and float(top) <= IDLE_PERCENT:
            gpu.idle_readings += int(count)
        else:  # an unknown utilisation is never taken for idleness
            gpu.busy_at, gpu.idle_readings, gpu.was_busy = now, 0, True


def merge_gpu_samples(samples: list[GpuSample]) -> GpuSample:
    def mean(values: list[float | None]) -> float | None:
        pairs = zip(values, samples, strict=True)
        known = [(value, it.seconds) for value, it in pairs if value is not None]
        seconds = sum(weight for _, weight in known)
        return round(sum(it * weight for it, weight in known) / seconds, 2) if seconds else None

    return GpuSample(
        samples[-1].time,
        round(sum(it.seconds for it in samples), 2),
        mean([it.percent for it in samples]),
        max((it.memory for it in samples if it.memory is not None), default=None),
        mean([it.watts for it in samples]),
    )


def _merge_samples(samples: list[Sample]) -> Sample:
    highest = max(samples, key=lambda it: it.memory)
    return samples[-1]._replace(memory=highest.memory, mapped=highest.mapped)


def _thin(samples: list[T], merge: Callable[[list[T]], T]) -> list[T]:
    """Beyond the cap, merge them into half as many equal stretches of time."""
    if len(samples) <= MAX_SAMPLES:
        return samples
    start = samples[0].time
    width = (samples[-1].time - start) / (MAX_SAMPLES // 2)
    return [merge(list(it)) for _, it in groupby(samples, lambda it: (it.time - start) // width)]


def _number(text: str) -> float | None:
    return None if text == "-" else float(text)


def _bytes(mebibytes: str) -> int | None:
    return None if mebibytes == "-" else int(float(mebibytes) * 2**20)
