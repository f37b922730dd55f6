"""Explicit steps that start again with each epoch are made to run on: 1, 2, 3, 1, 2 give 1 to 5.

A step that only falls back part of the way is a resumed checkpoint, and stays as it is.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from experiments.readers.collector import MAX_STEP
from experiments.readers.points import Key

NO_EPOCH = -1

Integers = NDArray[np.int64]


@dataclass(slots=True)
class StepOffset:
    """What is added to the steps of one curve."""

    last: int | None = None  # the latest step, as the script gave it
    epoch: int = NO_EPOCH
    offset: int = 0
    first: int = 0
    interval: int = 0  # the largest rise from one step to the next
    epoch_length: int = 0
    resumed: bool = False  # the next step is the first of a later attempt

    def shift(self, step: int, epoch: int = NO_EPOCH, total: int = 0) -> int:
        """`total` is the number of steps in an epoch, if the script states it."""
        if self.last is None:
            self.first = step
        elif self.resumed and self.epoch_length and NO_EPOCH not in (epoch, self.epoch):
            self.offset = max(self.offset + (epoch - self.epoch) * self.epoch_length, 0)
        elif step > self.last:
            self.interval = max(self.interval, min(step - self.last, MAX_STEP))
        elif step >= 0 and self._starts_again(step, self.last, epoch, total):
            length = max(total, self.last, self.last + 1 - step)
            self.offset += length
            if epoch > self.epoch:
                self.epoch_length = length
        self.last, self.epoch, self.resumed = step, epoch, False
        self.offset = min(self.offset, MAX_STEP)
        return min(step + self.offset, MAX_STEP)

    def _starts_again(self, step: int, last: int, epoch: int, total: int) -> bool:
        if epoch > self.epoch:
            # A global step may be logged twice: at the end of an epoch and the start of the next.
            return step < last or not self.interval or step == total or self.offset > 0
        if self.resumed and not self.offset:
            return False  # a retry from the beginning
        if step == last:
            return epoch < self.epoch and self.offset > 0
        return step < max(self.interval, 1) or step <= min(self.first, max(self.interval, 1))

    def shift_all(
        self, steps: Integers, epochs: Integers | None = None, totals: Integers | None = None
    ) -> Integers:
        """The same as `shift` on each step, which is called only where a step does not rise."""
        if not len(steps):
            return steps
        steps = np.ascontiguousarray(steps)
        rising = steps[1:] > steps[:-1]
        same = steps[1:] == steps[:-1]
        plain = rising | (same if epochs is None else same & (epochs[1:] == epochs[:-1]))
        starts = [0, *(np.flatnonzero(~plain) + 1).tolist()]
        # Unsigned, since the difference of two steps may not fit in 63 bits.
        rises = np.zeros(len(steps), np.uint64)
        np.multiply(np.diff(steps.view(np.uint64)), rising, out=rises[1:])
        intervals = np.minimum(np.maximum.reduceat(rises, starts), np.uint64(MAX_STEP)).tolist()
        offsets, ends = [], [*starts[1:], len(steps)]
        for start, end, interval in zip(starts, ends, intervals, strict=True):
            epoch = NO_EPOCH if epochs is None else int(epochs[start])
            self.shift(int(steps[start]), epoch, 0 if totals is None else int(totals[start]))
            self.last, self.interval = int(steps[end - 1]), max(self.interval, interval)
            self.epoch = NO_EPOCH if epochs is None else int(epochs[end - 1])
            offsets.append(self.offset)
        if not any(offsets):
            return steps
        added = np.repeat(offsets, np.subtract(ends, starts))
        shifted: Integers = np.minimum(steps, MAX_STEP - added) + added
        return shifted


class StepOffsets(dict[Key, StepOffset]):
    """Those of one file's curves."""

    def __init__(self, state: Mapping[str, Any]) -> None:
        super().__init__((Key(*key), StepOffset(*rest)) for key, *rest in state.get("offsets", ()))

    def __missing__(self, key: Key) -> StepOffset:
        return self.setdefault(key, StepOffset())

    def state(self) -> dict[str, Any]:
        fields = StepOffset.__slots__
        return {
            "offsets": [
                [list(key), *(getattr(one, name) for name in fields)]
                for key, one in self.items()
                if one.last is not None
            ]
        }


def resumed_state(earlier: Mapping[str, Any]) -> dict[str, Any]:
    """The first reader state of a file that continues an earlier attempt's, given that one's."""
    offsets = StepOffsets(earlier)
    for one in offsets.values():
        one.resumed = True
    return offsets.state()
