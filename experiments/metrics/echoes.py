"""A value that is both printed and written to a file shows once, from the file."""

import re
from collections.abc import Collection, Sequence
from decimal import Decimal

import numpy as np

from experiments.metrics.encoding import decode
from experiments.models import Series

SAMPLE = 5


def hide(series: Sequence[Series], young: Collection[int]) -> None:
    """Hide one run's printed series that echo a written one. Only pairs with a member in `young`
    are compared, and only by their first chunks, so the cost does not grow with the run."""
    written = [one for one in series if one.kind != Series.Kind.PRINTED and one.count]
    for printed in series:
        if printed.kind != Series.Kind.PRINTED or printed.hidden or not printed.count:
            continue
        rivals = (one for one in written if printed.pk in young or one.pk in young)
        if any(_echoes(printed, one) for one in rivals):
            printed.hidden = True
            printed.save(update_fields=["hidden"])


def _echoes(printed: Series, written: Series) -> bool:
    if written.rank is not None and written.rank != printed.rank:
        return False
    if printed.tag.lower() == written.tag.lower():
        return True
    if not _stems(printed.tag) & _stems(written.tag):
        return False
    shown, exact = _first_values(printed)[:SAMPLE], _first_values(written)
    return bool(len(shown)) and all(_rounds_to(exact, float(value)) for value in shown)


def _stems(tag: str) -> set[str]:
    return {word[:3] for word in re.findall(r"[a-z]+", tag.lower())}


def _first_values(series: Series) -> np.ndarray:
    values = decode(series.chunks.all()[0].data)["value"]
    return np.asarray(values[np.isfinite(values)])


def _rounds_to(exact: np.ndarray, shown: float) -> bool:
    half_unit = 0.5 * 10.0 ** int(Decimal(repr(shown)).as_tuple().exponent)
    return bool((np.abs(exact - shown) <= half_unit * 1.01 + abs(shown) * 1e-7).any())
