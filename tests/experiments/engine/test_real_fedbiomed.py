"""What a real Fed-BioMed researcher printed and wrote, replayed into a run."""

import re
from pathlib import Path

import pytest

from tests.experiments.engine.live_runs import LiveRun, curves

RECORDED = Path(__file__).parents[1] / "readers/trackers/recorded/fedbiomed"
OUTPUT = (RECORDED / "researcher.txt").read_text()
EVENT_FILES = {path.stem: path.read_bytes() for path in RECORDED.glob("*.tfevents")}
VALIDATIONS = [f"VALIDATION ON {it} UPDATES/MEAN_SQUARE_ERROR" for it in ("GLOBAL", "LOCAL")]


def printed_losses(node):
    report = rf"NODE_ID: {node} \n.*\n.*\n\s+Loss: \x1b\[1m([\d.]+)"
    return [float(it) for it in re.findall(report, OUTPUT)]


@pytest.mark.parametrize("root_is_inside", [True, False])
def test_each_node_has_its_own_curves_once(submit, drive, root_is_inside):
    live = LiveRun(submit, drive)
    live.append(live.path("log"), OUTPUT)
    for node, events in EVENT_FILES.items() if root_is_inside else ():
        folder = f"fbm-researcher/var/experiments/Experiment_0000/runs/{node}"
        live.append(f"{folder}/events.out.tfevents.1700000000.login.15940.0", events)
    run = live.finish()
    shown = curves(run)
    loss = "TRAINING/Loss" if root_is_inside else "loss"
    assert len(EVENT_FILES) == 2
    assert set(shown) == {(node, tag) for node in EVENT_FILES for tag in (loss, *VALIDATIONS)}
    for node in EVENT_FILES:
        steps, values = zip(*shown[node, loss], strict=True)
        assert steps == tuple(range(1, 13))
        assert values == pytest.approx(printed_losses(node), abs=1e-6)
    assert (run.state, run.warnings) == ("succeeded", [])
