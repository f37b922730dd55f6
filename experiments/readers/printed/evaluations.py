"""An evaluation that prints each batch's value beside the running mean: `Test: [3/9] 0.5 (0.6)`.

Only the mean at its end says anything about the model, so that is the evaluation's one point.
"""

from experiments.readers.printed.batches import StepRule
from experiments.readers.printed.logs import RankLog
from experiments.readers.printed.shapes import MISSING


def hold(log: RankLog, phase: str, values: list[list[str]], batch: str, total: str) -> None:
    held = log.memory.get("evaluation")
    if held and (held["phase"] != phase or float(batch) <= float(held["batch"])):
        release(log)
    log.memory["evaluation"] = {
        "phase": phase,
        "values": values,
        "batch": batch,
        "is_whole": float(batch) + 1 >= float(total),  # batches may be counted from 0
        "epoch": log.memory.get("epoch", MISSING),
    }


def open_phase(log: RankLog) -> str | None:
    phase: str | None = log.memory.get("evaluation", {}).get("phase")
    return phase


def summarise(log: RankLog, values: list[list[str]]) -> None:
    """A line like `* Acc@1 76.1` follows the last batch, which may not have been printed."""
    held = log.memory["evaluation"]
    spelt = {_plain(tag): tag for tag, _ in held["values"]}
    held["values"] += [[spelt.get(_plain(tag), tag), number] for tag, number in values]
    held["values"] = list(dict(held["values"]).items())
    held["is_whole"] = True


def release(log: RankLog) -> None:
    held = log.memory.pop("evaluation")
    log.add_stored(held["values"], StepRule.NEXT, held["epoch"])


def flush(log: RankLog) -> None:
    """The log has ended, perhaps in the middle of an evaluation."""
    if log.memory.get("evaluation", {}).get("is_whole"):
        release(log)


def _plain(tag: str) -> str:
    return tag.lower().replace("@", "")
