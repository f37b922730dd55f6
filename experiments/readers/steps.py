"""Steps that run on when a script's own counter starts again with each epoch or round."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from experiments.readers.collector import MAX_STEP


@dataclass(slots=True)
class RunningStep:
    """Counters 1, 10, 20, 1, 10, 20 become steps 1, 10, 20, 21, 30, 40."""

    counter: int | None = None
    step: int = 0

    def advance(self, counter: int, *, same_pass: bool = False) -> int:
        """With `same_pass`, a repeated counter is one more point, not the start of a new pass."""
        if self.counter is None:
            gain = counter
        elif counter > self.counter:
            gain = counter - self.counter
        elif counter == self.counter and same_pass:
            gain = 1
        else:
            gain = max(counter, 1)
        self.counter, self.step = counter, min(self.step + gain, MAX_STEP)
        return self.step

    def advance_all(self, counters: NDArray[np.int64]) -> NDArray[np.int64]:
        """The same as `advance` in one pass for each counter, and `count` for each negative one."""
        gains, given = np.ones(len(counters)), np.flatnonzero(counters >= 0)
        if len(given):
            stated = counters[given]
            rises = np.diff(stated, prepend=self.counter or 0)
            gains[given] = np.where(rises < 0, stated, rises).clip(1)
            if self.counter is None:
                gains[given[0]] = stated[0]
            self.counter = int(stated[-1])
        steps: NDArray[np.int64] = (self.step + gains.cumsum()).clip(max=2.0**62).astype(np.int64)
        self.step = int(steps[-1])
        return steps

    def count(self) -> int:
        """The step of a point that has no counter."""
        self.step = min(self.step + 1, MAX_STEP)
        return self.step
