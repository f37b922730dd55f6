"""Summarise a Horovod timeline of any size, in constant memory.

Runs inside the job, on Python 3.5 or later with the standard library alone.

A timeline is a JSON array of Chrome trace events whose `pid` is a tensor. It may lack its closing
bracket, hold a stray one or end in mid-event, so it is read as a stream of objects.
"""

import argparse
import codecs
import heapq
import json
import os
import re
import signal
import sys
import time

MYPY = False
if MYPY:  # early releases of 3.5 have an incomplete `typing`
    from typing import Any, Dict, List, Optional, Tuple  # noqa: F401

BLOCK = 2**16
SLOWEST = 20
MAX_TENSORS = 20000  # PyTorch makes a new one for every call that has no name
MAX_NAMES = 100
MAX_RANKS = 4096
MAX_DEPTH = 8
MAX_NAME_LENGTH = 200
GROUPS = ("negotiation", "operations", "activities")

_BETWEEN_EVENTS = re.compile(r"[,\]\n]\s*\{")


class Busy:
    """The time during which any tensor is in one phase. Fused tensors count once."""

    def __init__(self):
        # type: () -> None
        self.open = 0
        self.since = 0.0
        self.total = 0.0

    def begin(self, clock):
        # type: (float) -> None
        if not self.open:
            self.since = clock
        self.open += 1

    def end(self, clock):
        # type: (float) -> None
        self.open -= 1
        if not self.open:
            self.total += clock - self.since

    def until(self, clock):
        # type: (float) -> float
        return self.total + (clock - self.since if self.open else 0)


class Tensor:
    def __init__(self, name):
        # type: (str) -> None
        self.name = name
        self.phases = []  # type: List[Tuple[str, Busy, float]]
        self.time = dict.fromkeys(GROUPS, 0.0)
        self.count = 0
        self.last_ready = None  # type: Optional[str]

    def slowness(self):
        # type: () -> float
        return self.time["negotiation"] + self.time["operations"]


class Totals:
    """Times are in microseconds."""

    def __init__(self):
        # type: () -> None
        self.events = 0
        self.cycles = 0
        self.clock = 0.0
        self.busy = {group: {} for group in GROUPS}  # type: Dict[str, Dict[str, Busy]]
        self.tensors = {}  # type: Dict[int, Tensor]
        self.last_ranks = {}  # type: Dict[str, int]

    def add(self, event):
        # type: (Dict[str, Any]) -> None
        kind, pid, stamp = event.get("ph"), event.get("pid"), event.get("ts")
        if kind is None:
            return
        self.events += 1
        if isinstance(stamp, (int, float)) and self.clock < stamp < 1e18:
            self.clock = stamp
        name = str(event.get("name", ""))[:MAX_NAME_LENGTH]
        if name == "CYCLE_START":
            self.cycles += 1
        if not isinstance(pid, int):
            return
        tensor = self.tensors.get(pid) or self._new_tensor(pid)
        if kind == "B":
            self._begin(tensor, name)
        elif kind == "E" and tensor.phases:
            self._end(tensor)
        elif kind == "X" and re.match(r"[0-9]{1,9}\Z", name):
            tensor.last_ready = name
        elif name == "process_name" and isinstance(event.get("args"), dict):
            tensor.name = str(event["args"].get("name", tensor.name))[:MAX_NAME_LENGTH]

    def _new_tensor(self, pid):
        # type: (int) -> Tensor
        if len(self.tensors) >= MAX_TENSORS:
            ranked = sorted(
                self.tensors.items(), key=lambda x: (bool(x[1].phases), x[1].slowness())
            )
            for quick_pid, quick in ranked[: MAX_TENSORS // 2]:
                while quick.phases:
                    self._end(quick)
                del self.tensors[quick_pid]
        tensor = self.tensors[pid] = Tensor("tensor {}".format(pid))
        return tensor

    def _begin(self, tensor, name):
        # type: (Tensor, str) -> None
        negotiates = name.startswith("NEGOTIATE_")
        # A negotiation is never nested, so whatever is still open has lost its end.
        while len(tensor.phases) > (0 if negotiates else MAX_DEPTH):
            self._end(tensor)
        group = "negotiation" if negotiates else "activities" if tensor.phases else "operations"
        names = self.busy[group]
        if name not in names and len(names) >= MAX_NAMES - 1:
            name = "OTHER"
        busy = names.get(name) or names.setdefault(name, Busy())
        busy.begin(self.clock)
        tensor.phases.append((group, busy, self.clock))

    def _end(self, tensor):
        # type: (Tensor) -> None
        group, busy, began = tensor.phases.pop()
        busy.end(self.clock)
        tensor.time[group] += self.clock - began
        if group == "operations":
            tensor.count += 1
        rank, tensor.last_ready = tensor.last_ready, None
        if rank is not None and (rank in self.last_ranks or len(self.last_ranks) < MAX_RANKS):
            self.last_ranks[rank] = self.last_ranks.get(rank, 0) + 1

    def summary(self):
        # type: () -> Dict[str, Any]
        used = (tensor for tensor in self.tensors.values() if tensor.count or tensor.slowness())
        summary = {
            "version": 1,
            "seconds": self.clock / 1e6,
            "events": self.events,
            "cycles": self.cycles,
            "tensors": [
                {
                    "name": tensor.name,
                    "seconds": tensor.time["operations"] / 1e6,
                    "negotiation": tensor.time["negotiation"] / 1e6,
                    "count": tensor.count,
                }
                for tensor in heapq.nlargest(SLOWEST, used, key=Tensor.slowness)
            ],
            "last_ranks": self.last_ranks,
        }  # type: Dict[str, Any]
        for group, names in self.busy.items():
            summary[group] = {name: busy.until(self.clock) / 1e6 for name, busy in names.items()}
        return summary


class Timeline:
    """A file that may not exist yet, may grow, and may be started afresh."""

    def __init__(self, path):
        # type: (str) -> None
        self.path = path
        self._restart()

    def _restart(self):
        # type: () -> None
        self.totals = Totals()
        self._offset = 0
        self._opening = b""
        self._text = ""
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")

    def read(self, seconds=float("inf")):
        # type: (float) -> bool
        """Read on, for at most about so long. Returns whether the end was reached."""
        deadline = time.monotonic() + seconds
        try:
            with open(self.path, "rb") as file:
                size = os.fstat(file.fileno()).st_size
                opening = file.read(200)  # holds the time at which Horovod started
                if size < self._offset or not opening.startswith(self._opening):
                    self._restart()
                self._opening = opening[:-1]  # a closing bracket turns into a comma
                file.seek(self._offset)
                for block in iter(lambda: file.read(min(BLOCK, size - self._offset)), b""):
                    self._offset += len(block)
                    self._text = self._parse(self._text + self._decoder.decode(block))
                    if time.monotonic() > deadline:
                        return False
        except FileNotFoundError:
            return True
        return True

    def _parse(self, text):
        # type: (str) -> str
        """Count the whole events of the text, and return its unfinished end."""
        decode = json.JSONDecoder(strict=False).raw_decode
        start = text.find("{")
        while start >= 0:
            try:
                event, end = decode(text, start)
            except (ValueError, RecursionError):
                later = _BETWEEN_EVENTS.search(text, start)
                if not later:
                    return text[start:] if len(text) - start < BLOCK else ""
                end = later.start()
            else:
                self.totals.add(event)
            start = text.find("{", end)
        return ""


def write(summary, path):
    # type: (Dict[str, Any], str) -> None
    unfinished = "{}.{}.part".format(path, os.getpid())
    with open(unfinished, "w") as file:
        json.dump(summary, file, sort_keys=True)
    os.replace(unfinished, path)


def follow(timeline, path, seconds):
    # type: (Timeline, str, float) -> None
    """Keep the summary up to date until SIGTERM or SIGINT, or until the job has gone."""
    signals = []  # type: List[int]
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda received, _frame: signals.append(received))
    parent, written = os.getppid(), None
    while not signals and os.getppid() == parent:
        due = time.monotonic() + seconds
        try:
            caught_up = timeline.read(seconds)
            summary = json.dumps(timeline.totals.summary())
            if summary != written:
                write(timeline.totals.summary(), path)
                written = summary
        except OSError as error:  # a full disk or a stale NFS handle may pass
            caught_up = True
            print("timeline: {}".format(error), file=sys.stderr)
        while caught_up and not signals and time.monotonic() < due:
            time.sleep(min(seconds, 0.1))


def main():
    # type: () -> None
    parser = argparse.ArgumentParser(description="Summarise a Horovod timeline.")
    parser.add_argument("timeline")
    parser.add_argument("summary")
    parser.add_argument("--follow", type=float, metavar="SECONDS", help="rewrite this often")
    arguments = parser.parse_args()
    timeline = Timeline(arguments.timeline)
    if arguments.follow is not None:
        if not arguments.follow > 0:
            parser.error("--follow needs a number of seconds above 0")
        follow(timeline, arguments.summary, arguments.follow)
    try:
        timeline.read()
        write(timeline.totals.summary(), arguments.summary)
    except OSError as error:
        sys.exit("timeline: {}".format(error))


if __name__ == "__main__":
    main()
