"""Fewer points for a chart, without losing what a person would look for."""

import numpy as np

from experiments.readers.points import Points


def downsample(points: Points, limit: int) -> Points:
    """At most `limit` points (0 means all): both ends, and each stretch's lowest and highest.

    A NaN counts as its stretch's lowest, so that it is seen; the true extremes stay all the same.
    """
    if limit <= 0 or len(points) <= limit:
        return points
    values = points["value"]
    finite = np.isfinite(values)
    musts = [
        len(values) - 1,
        0,
        int(np.where(finite, values, np.inf).argmin()),
        int(np.where(finite, values, -np.inf).argmax()),
    ]
    keep = np.array(musts[:limit])
    if stretches := max(limit - len(musts), 0) // 2:
        width = -(-len(values) // stretches)
        rows = np.pad(values, (0, -len(values) % width), mode="edge").reshape(-1, width)
        starts = np.arange(len(rows)) * width
        highs = np.where(np.isnan(rows), -np.inf, rows).argmax(axis=1)
        keep = np.concatenate([keep, starts + rows.argmin(axis=1), starts + highs])
    return points.take(np.unique(keep.clip(max=len(values) - 1)))
