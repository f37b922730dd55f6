"""The summary that pycocotools prints, and so most object detectors."""

import re

from experiments.readers.printed.batches import StepRule
from experiments.readers.printed.logs import Action, RankLog
from experiments.readers.printed.names import NUMBER
from experiments.readers.printed.shapes import MISSING, LineShape, Numbers, getter

_TITLE = re.compile(r"(?:IoU metric: |Evaluate annotation type \*)(bbox|segm|keypoints)\b")
_PRECISION = re.compile(
    rf"\s*Average Precision +\(AP\) @\[ IoU=([\d.]+)(:[\d.]+)? *\| area= *all \|.*\] = ({NUMBER})$"
)


def learn(shape: LineShape) -> Action | None:
    if title := _TITLE.match(shape.body):
        return lambda log, _numbers: log.memory.update(coco=title[1])
    if not (line := _PRECISION.match(shape.body)):
        return None
    get = getter(line[1], line[3])

    def read(log: RankLog, numbers: Numbers) -> None:
        threshold, number = get(numbers)
        tag = f"{log.memory.get('coco', 'bbox')}_AP{'' if line[2] else threshold[2:4]}"
        if not number.startswith("-"):  # -1 stands for no objects
            log.add_stored([(tag, number)], StepRule.SUMMARY, log.memory.get("epoch", MISSING))

    return read
